// Package process runs programs that outlive the command that starts them, and ends them later.
// It touches only the processes that it started, and their pid, log and lock files.
// It knows nothing of Kubernetes.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 20 * time.Millisecond
	// gracePeriod is short because an API server waits a minute for its watchers to leave.
	gracePeriod = 3 * time.Second
	quotedLines = 15
)

// A Process is a named program, running or not.
//
// A pid proves nothing: it may belong to a zombie, or have been reused by another process. So the program inherits a lock on a file
// that contains its pid. The kernel releases the lock when the program dies, and only a locked pid is signalled.
type Process struct {
	Name string
	// Dir contains NAME.pid and NAME.log, which are for users.
	Dir string
	// LockDir contains NAME.lock.
	LockDir string
}

// PIDFile exists from Start until Stop or Kill.
func (p Process) PIDFile() string { return filepath.Join(p.Dir, p.Name+".pid") }

// LogFile gathers the output of every run.
func (p Process) LogFile() string { return filepath.Join(p.Dir, p.Name+".log") }

func (p Process) lockFile() string { return filepath.Join(p.LockDir, p.Name+".lock") }

// Start runs command in a session of its own. The process must not be running.
func (p Process) Start(command []string) error {
	lock, err := os.OpenFile(p.lockFile(), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("%s is already running: %w", p.Name, err)
	}
	if err := lock.Truncate(0); err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = p.Dir
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	pid := []byte(strconv.Itoa(cmd.Process.Pid) + "\n")
	if _, err = lock.Write(pid); err != nil {
		err = errors.Join(err, cmd.Process.Kill()) // nobody could find it again
	}
	go func() { _ = cmd.Wait() }() // only to reap it: Running reports its end
	if err != nil {
		return err
	}
	return os.WriteFile(p.PIDFile(), pid, 0o644)
}

// Running reports whether what Start started is still alive.
func (p Process) Running() bool {
	lock, err := os.Open(p.lockFile())
	if err != nil {
		return false
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return errors.Is(err, syscall.EWOULDBLOCK)
	}
	// Closing is not enough: a child being forked by another goroutine shares the descriptor until it execs.
	_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_UN)
	return false
}

// Stop asks the process to end, and kills it if it lingers.
func (p Process) Stop(ctx context.Context) error {
	grace, cancel := context.WithTimeout(ctx, gracePeriod)
	defer cancel()
	if p.end(grace, syscall.SIGTERM) == nil {
		return nil
	}
	return p.Kill(ctx)
}

// Kill ends the process at once.
func (p Process) Kill(ctx context.Context) error { return p.end(ctx, syscall.SIGKILL) }

func (p Process) end(ctx context.Context, signal syscall.Signal) error {
	if p.Running() {
		text, err := os.ReadFile(p.lockFile())
		if err != nil {
			return err
		}
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil || pid <= 1 {
			return fmt.Errorf("%s is running, but %s does not contain its pid", p.Name, p.lockFile())
		}
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("ending %s: %w", p.Name, err)
		}
		ended := func(context.Context) (bool, error) { return !p.Running(), nil }
		if err := wait.PollUntilContextCancel(ctx, pollInterval, true, ended); err != nil {
			return fmt.Errorf("waiting for %s (pid %d) to end: %w", p.Name, pid, err)
		}
	}
	if err := os.Remove(p.PIDFile()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Blame adds the end of the process's log to err.
func (p Process) Blame(err error) error {
	text, _ := os.ReadFile(p.LogFile()) // without a log there is nothing to quote
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	lines = lines[max(0, len(lines)-quotedLines):]
	return fmt.Errorf("%w\n%s ends:\n  %s", err, p.LogFile(), strings.Join(lines, "\n  "))
}
