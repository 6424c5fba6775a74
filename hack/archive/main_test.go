package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func packed(t *testing.T, umask fs.FileMode, written time.Time) []byte {
	dir := filepath.Join(t.TempDir(), "skein-v1")
	must(t, os.Mkdir(dir, 0o777&^umask))
	for name, mode := range map[string]fs.FileMode{"skein": 0o777, "LICENSE": 0o666} {
		path := filepath.Join(dir, name)
		must(t, errors.Join(os.WriteFile(path, []byte(name), 0o600), os.Chmod(path, mode&^umask), os.Chtimes(path, written, written)))
	}
	must(t, os.Symlink("skein", filepath.Join(dir, "kubectl-skein")))
	var out bytes.Buffer
	must(t, pack(&out, dir))
	return out.Bytes()
}

func TestAnArchiveDependsOnlyOnNamesContentsAndWhatIsExecutable(t *testing.T) {
	first := packed(t, 0o002, time.Unix(1e9, 0))
	if !bytes.Equal(first, packed(t, 0o077, time.Unix(2e9, 0))) {
		t.Error("the archives differ")
	}
	plain, err := gzip.NewReader(bytes.NewReader(first))
	must(t, err)
	var got []string
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		got = append(got, fmt.Sprintf("%s %s %s%s", header.FileInfo().Mode(), header.Name, header.Linkname, content))
	}
	want := []string{"drwxr-xr-x skein-v1/ ", "-rw-r--r-- skein-v1/LICENSE LICENSE", "Lrwxr-xr-x skein-v1/kubectl-skein skein", "-rwxr-xr-x skein-v1/skein skein"}
	if !slices.Equal(got, want) {
		t.Errorf("the archive has %q, want %q", got, want)
	}
}
