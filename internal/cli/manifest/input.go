package manifest

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/resource"
)

// lineEnds converts all line endings to LF. kubectl's reader finds no `---` after a bare CR, and drops every document but the
// first.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// addInput gives the builder the text of local files. The builder itself handles URLs, kustomizations and names that match nothing.
func addInput(builder *resource.Builder, files resource.FilenameOptions) error {
	if files.Kustomize != "" {
		builder.FilenameParam(false, &files)
		return nil
	}
	for _, name := range files.Filenames {
		paths, _ := filepath.Glob(name) // a bad pattern matches nothing
		if _, err := os.Stat(name); err == nil {
			paths = []string{name}
		}
		switch {
		case name == "-":
			if err := addText(builder, os.Stdin, "STDIN"); err != nil {
				return err
			}
		case len(paths) == 0:
			builder.FilenameParam(false, &resource.FilenameOptions{Filenames: []string{name}})
		}
		for _, path := range paths {
			if err := addPath(builder, path, files.Recursive); err != nil {
				return err
			}
		}
	}
	return nil
}

func addPath(builder *resource.Builder, path string, recursive bool) error {
	visitors, err := resource.ExpandPathsToFileVisitors(nil, path, recursive, resource.FileExtensions, nil)
	if err != nil {
		return err
	}
	if len(visitors) == 0 {
		builder.Path(recursive, path) // which says what kind of file it looked for
	}
	for _, visitor := range visitors {
		file, err := os.Open(visitor.(*resource.FileVisitor).Path)
		if err != nil {
			return err
		}
		err = addText(builder, file, file.Name())
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func addText(builder *resource.Builder, from io.Reader, name string) error {
	text, err := io.ReadAll(transform.NewReader(from, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	builder.Stream(strings.NewReader(lineEnds.Replace(string(text))), name)
	return err
}
