//go:build pods && linux

package pods

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A cgroup is a directory in one hierarchy of cgroup v1.
type cgroup struct{ controllers, dir string }

// ownCgroups returns the cgroups that this process is in.
func ownCgroups() ([]cgroup, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var groups []cgroup
	for line := range strings.Lines(string(text)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] != "" {
			groups = append(groups, cgroup{fields[1], filepath.Join("/sys/fs/cgroup", strings.TrimPrefix(fields[1], "name="), fields[2])})
		}
	}
	return groups, nil
}

// newCgroups makes a cgroup below each of this process's own, so that whatever limits this process limits the pods.
// After an error it returns those that it has made.
func newCgroups(name string) ([]cgroup, error) {
	parents, err := ownCgroups()
	if err != nil {
		return nil, err
	}
	var made []cgroup
	for _, parent := range parents {
		group := cgroup{parent.controllers, filepath.Join(parent.dir, name)}
		if err := os.Mkdir(group.dir, 0o755); err != nil {
			return made, fmt.Errorf("the nodes need cgroups of their own: %w", err)
		}
		made = append(made, group)
		if err := group.provide(parent); err != nil {
			return made, err
		}
	}
	return made, nil
}

// provide gives a new cgroup processors to run on.
func (g cgroup) provide(parent cgroup) error {
	controllers := strings.Split(g.controllers, ",")
	if slices.Contains(controllers, "cpuset") {
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(parent.dir, file))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(g.dir, file), value, 0); err != nil {
				return err
			}
		}
	}
	if slices.Contains(controllers, "cpu") {
		// By default all its programs together would weigh as much as one thread of a compiler beside them. This is eight.
		return os.WriteFile(filepath.Join(g.dir, "cpu.shares"), []byte("8192"), 0)
	}
	return nil
}

// remove removes the cgroup and those below it. The kernel refuses until their last process has gone.
func (g cgroup) remove() error {
	var refusal error
	err := wait.PollUntilContextTimeout(context.Background(), time.Second/2, time.Minute, true, func(context.Context) (bool, error) {
		var dirs []string
		refusal = filepath.WalkDir(g.dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		})
		for _, dir := range slices.Backward(dirs) {
			refusal = errors.Join(refusal, os.Remove(dir))
		}
		return refusal == nil, nil
	})
	return errors.Join(err, refusal)
}

// isolated prepares a command that runs in those cgroups, as the first process of new namespaces. All in them ends with it.
func isolated(ctx context.Context, groups []cgroup, env []string, command ...string) *exec.Cmd {
	var lines []string
	for _, group := range groups {
		lines = append(lines, group.controllers+":"+group.dir)
	}
	cmd := exec.CommandContext(ctx, filepath.Join(root, "test", "pods", "isolate.sh"), command...)
	cmd.Env = slices.Concat(env, []string{"CGROUPS=" + strings.Join(lines, "\n")})
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	return cmd
}
