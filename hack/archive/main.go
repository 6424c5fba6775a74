// Command archive writes a directory as a .tar.gz, whose bytes depend on no clock, user, umask or version of tar.
package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"
)

// modified is every file's time. GNU tar warns of the epoch itself.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: archive DIR >FILE")
	}
	if err := pack(os.Stdout, filepath.Clean(os.Args[1])); err != nil {
		log.Fatal(err)
	}
}

// pack writes dir under its last name, in lexical order.
func pack(out io.Writer, dir string) error {
	compressed := gzip.NewWriter(out)
	archive, parent := tar.NewWriter(compressed), os.DirFS(filepath.Dir(dir))
	err := fs.WalkDir(parent, filepath.Base(dir), func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		header, content, err := describe(parent, name, entry)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	return errors.Join(err, archive.Close(), compressed.Close())
}

func describe(parent fs.FS, name string, entry fs.DirEntry) (header *tar.Header, content []byte, err error) {
	info, err := entry.Info()
	if err != nil {
		return nil, nil, err
	}
	header = &tar.Header{Name: name, Mode: 0o755, ModTime: modified}
	switch {
	case info.IsDir():
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = fs.ReadLink(parent, name)
	default:
		if info.Mode()&0o100 == 0 {
			header.Mode = 0o644
		}
		content, err = fs.ReadFile(parent, name)
		header.Size = int64(len(content))
	}
	return header, content, err
}
