package expect

import (
	"errors"
	"os/exec"
	"syscall"
)

// DownOnExit has the program skein take the demo in dir down when the returned function is called, or else when this process dies,
// as it does without running deferred calls on a panic, a timeout or ^C. A shell waits for our end of a pipe to close.
func DownOnExit(skein, dir string) (down func() error, err error) {
	watchdog := exec.Command("sh", "-c", `cat; exec "$0" demo down --dir "$1"`, skein, dir)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(pipe.Close(), watchdog.Wait()) }, watchdog.Start()
}
