package robustness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skein-dev/skein/internal/demo/process"
)

// A program is one of the demo's processes. The test restarts it itself, with flags of its own and without waiting.
type program struct {
	process.Process
	command []string
	// checked is how much of its log has been read.
	checked int64
}

// runs reports whether the program is that subcommand of skein.
func (p *program) runs(subcommand string) bool { return p.command[1] == subcommand }

func (p *program) flag(name string) (value string) {
	for _, arg := range p.command {
		if given, ok := strings.CutPrefix(arg, name+"="); ok {
			value = given // the last one counts
		}
	}
	return value
}

// startDemo brings a demo up until the test ends, and returns its directory. That is kept if the test fails.
func startDemo(t *testing.T, flags ...string) string {
	t.Helper()
	skein := filepath.Join(root(t), "bin", "skein")
	dir, err := os.MkdirTemp("", "skein-robustness-")
	must(t, err)
	// No clean-up runs after a timeout or ^C, so a shell waits for our end of a pipe to close.
	watchdog := exec.Command("sh", "-c", `cat; "$0" demo down --dir "$1" && rm -rf "$1/state"`, skein, dir)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := watchdog.StdinPipe()
	must(t, err)
	must(t, watchdog.Start())
	t.Cleanup(func() {
		if must(t, errors.Join(pipe.Close(), watchdog.Wait())); t.Failed() {
			t.Log("The fleet's logs are in", dir)
		} else {
			must(t, os.RemoveAll(dir))
		}
	})
	if output, err := exec.Command(skein, append([]string{"demo", "up", "--dir", dir}, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("skein demo up: %v\n%s", err, output)
	}
	return dir
}

// findPrograms asks Linux how the demo in dir started each of its processes.
func findPrograms(t *testing.T, dir string) (programs []*program) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.pid"))
	must(t, err)
	for _, file := range files {
		command := readFile(t, filepath.Join("/proc", strings.TrimSpace(readFile(t, file)), "cmdline"))
		programs = append(programs, &program{
			Process: process.Process{Name: strings.TrimSuffix(filepath.Base(file), ".pid"), Dir: dir, LockDir: filepath.Join(dir, "state")},
			command: strings.Split(strings.TrimSuffix(command, "\x00"), "\x00"),
		})
	}
	return programs
}

// revive does a kubelet's job: it starts whatever is not running, unless a fault holds it down.
func (f *fleet) revive() error {
	var down []*program
	for _, killed := range f.killed {
		down = append(down, killed...)
	}
	for _, p := range f.programs {
		if !slices.Contains(down, p) && !p.Running() {
			if err := p.Start(p.command); err != nil {
				return err
			}
		}
	}
	return nil
}

// restart restarts the programs that run a subcommand of skein, after an edit of each one's command. The agent runs "controller".
func (f *fleet) restart(ctx context.Context, subcommand string, edit func(*program)) error {
	for _, p := range f.programs {
		if p.runs(subcommand) {
			if err := p.Kill(ctx); err != nil {
				return err
			}
			edit(p)
		}
	}
	return f.revive()
}

var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |.*Observed a panic).*`)

// checkLogs looks for panics in Skein's processes, which a restart or a retry would otherwise hide.
func (f *fleet) checkLogs() error {
	for _, p := range f.programs {
		if !p.runs("controller") && !p.runs("apiserver") {
			continue
		}
		text, err := p.freshLog()
		if err != nil {
			return err
		}
		if line := crash.Find(text); line != nil {
			return noPanic.broken("%s has: %.300s", p.LogFile(), line)
		}
	}
	return nil
}

func (p *program) freshLog() ([]byte, error) {
	log, err := os.Open(p.LogFile())
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if _, err := log.Seek(p.checked, io.SeekStart); err != nil {
		return nil, fmt.Errorf("reading %s: %w", p.LogFile(), err)
	}
	text, err := io.ReadAll(log)
	p.checked += int64(len(text))
	return text, err
}
