package storage

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/fake"
)

const mountPointVariable = "SKEIN_TEST_MOUNT_POINT"

// onSmallVolume runs the test again in a user and mount namespace, which needs no root. There it returns a tmpfs, and outside "".
func onSmallVolume(t *testing.T) string {
	if dir := os.Getenv(mountPointVariable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+strconv.Itoa(volumeSize)); err != nil {
			t.Skipf("no tmpfs can be mounted: %v", err)
		}
		return dir
	}
	t.Parallel()
	inside := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	inside.Env = append(os.Environ(), mountPointVariable+"="+t.TempDir())
	inside.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := inside.CombinedOutput()
	if inside.Process == nil || strings.Contains(string(out), "--- SKIP") {
		t.Skipf("this machine allows no mount in a user namespace: %v\n%s", err, out)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return ""
}

// fillWithOthers writes to a file until the volume has not a byte left.
func fillWithOthers(t *testing.T, path string) {
	t.Helper()
	file, err1 := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	zeros, err2 := os.Open("/dev/zero")
	must(t, errors.Join(err1, err2))
	if _, err := io.CopyN(file, zeros, 2*volumeSize); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the volume ended with %v", err)
	}
	must(t, errors.Join(file.Close(), zeros.Close()))
}

func TestEtcdOutlivesARealVolumeThatFills(t *testing.T) {
	mount := onSmallVolume(t)
	if mount == "" {
		return
	}
	dir, others, host := filepath.Join(mount, "data"), filepath.Join(mount, "others"), fake.NewClientset().CoreV1()
	run := func(name string, phase func(*testing.T, *Store, configMaps)) {
		t.Run(name, func(t *testing.T) {
			embedded, err := StartEmbedded(t.Context(), dir, 8<<30)
			must(t, err)
			t.Cleanup(func() { must(t, embedded.Close()) })
			store, err := embedded.Open(t.Context(), "", host)
			must(t, err)
			t.Cleanup(store.Close)
			phase(t, store, openConfigMaps(t, store))
		})
	}
	const first, second, third = -1, -2, -3

	run("someone else fills it", func(t *testing.T, store *Store, c configMaps) {
		must(t, errors.Join(c.create(first, 1), c.create(second, 1), c.create(third, 1)))
		fillWithOthers(t, others)
		_, err := store.etcd.Put(t.Context(), "a write that was under way", string(noise(1 << 20)["noise"]))
		must(t, err)
		store.volume.backend().ForceCommit()
		wantError(t, c.create(0, 1), "enlarge the volume")
		must(t, errors.Join(c.remove(first), store.maintainOnce(t.Context())))

		fillWithOthers(t, others)
		wantError(t, c.remove(second), "enlarge the volume")
		must(t, errors.Join(store.maintainOnce(t.Context()), os.Remove(others)))
		awaitSpace(t, store, c, 0)
		must(t, store.maintainOnce(t.Context()))
	})
	fillWithOthers(t, others)
	run("the server starts while it is full", func(t *testing.T, _ *Store, c configMaps) {
		wantError(t, c.create(1, 1), "enlarge the volume")
		must(t, c.remove(second))
	})
	fillWithOthers(t, others)
	_, err := StartEmbedded(t.Context(), dir, 8<<30)
	wantError(t, err, "its volume is full")
	must(t, os.Remove(others))
	run("there is space again", func(t *testing.T, _ *Store, c configMaps) {
		must(t, errors.Join(c.remove(third), c.create(1, 1<<20), c.remove(0), c.remove(1)))
	})
	run("templates fill it, and deleting them frees space", func(t *testing.T, store *Store, c configMaps) {
		stored := fillWithTemplates(t, c)
		if len(stored) < 16 {
			t.Fatalf("only %d MiB fitted", len(stored))
		}
		for _, n := range stored {
			must(t, c.remove(n))
		}
		awaitSpace(t, store, c, 0)
		// Half of what they took is in etcd's log.
		must(t, wait.PollUntilContextTimeout(t.Context(), time.Second, 2*time.Minute, true, func(context.Context) (bool, error) {
			segments, err := filepath.Glob(filepath.Join(dir, etcdDir, "member", "wal", "*.wal"))
			return len(segments) <= keptSegments, err
		}))
	})
}
