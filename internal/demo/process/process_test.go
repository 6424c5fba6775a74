package process

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func start(t *testing.T, script string) Process {
	t.Helper()
	p := Process{Name: "subject", Dir: t.TempDir(), LockDir: t.TempDir()}
	must(t, p.Start([]string{"sh", "-c", script}))
	t.Cleanup(func() { must(t, p.Kill(context.Background())) })
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), pollInterval, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil }))
}

func TestStopEndsAProcessAndRemovesItsPIDFile(t *testing.T) {
	for name, script := range map[string]string{
		"obedient": "echo ready; exec sleep 60",
		"deaf":     "trap '' TERM; echo ready; exec sleep 60",
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, script)
			await(t, func() bool { log, _ := os.ReadFile(p.LogFile()); return len(log) > 0 })
			must(t, p.Stop(t.Context()))
			if _, err := os.Stat(p.PIDFile()); p.Running() || !errors.Is(err, os.ErrNotExist) {
				t.Errorf("running: %t, pid file: %v", p.Running(), err)
			}
			must(t, p.Stop(t.Context()))
		})
	}
}

func TestARunningProcessIsNotStartedTwice(t *testing.T) {
	p := start(t, "exec sleep 60")
	if err := p.Start([]string{"true"}); err == nil || !p.Running() {
		t.Errorf("error: %v, running: %t", err, p.Running())
	}
}

func TestAStrangerWhoInheritsThePIDIsSpared(t *testing.T) {
	p := start(t, "exit 0")
	await(t, func() bool { return !p.Running() })
	stranger := exec.Command("sleep", "60")
	must(t, stranger.Start())
	for _, file := range []string{p.PIDFile(), p.lockFile()} {
		must(t, os.WriteFile(file, []byte(strconv.Itoa(stranger.Process.Pid)), 0o600))
	}

	must(t, p.Kill(t.Context()))

	must(t, stranger.Process.Signal(syscall.SIGTERM))
	if err := stranger.Wait(); stranger.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("the stranger was not ended by this test's signal: %v", err)
	}
}

func TestBlameQuotesOnlyTheEndOfTheLog(t *testing.T) {
	p := start(t, "echo first; seq 100; echo last >&2")
	await(t, func() bool { return !p.Running() })
	text := p.Blame(errors.New("it exited")).Error()
	if !strings.HasPrefix(text, "it exited\n"+p.LogFile()) || !strings.HasSuffix(text, "100\n  last") || strings.Contains(text, "  first") {
		t.Error(text)
	}
}
