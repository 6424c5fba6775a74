package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/resource"
)

const (
	first  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: first}\ndata:\n  text: |\n    né\n"
	second = `{"apiVersion": "a.example/v1", "kind": "Widget", "metadata": {"name": "second"}}`
)

func read(t *testing.T, content string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	objects, err := Read(resource.FilenameOptions{Filenames: []string{dir}})
	var all []byte
	for _, obj := range objects {
		text, _ := obj.MarshalJSON()
		all = append(all, text...)
	}
	return string(all), err
}

func TestManifestsReadTheSameHoweverTheyWereSaved(t *testing.T) {
	clean := first + "---\n" + second
	want, err := read(t, clean)
	if err != nil || strings.Count(want, "\n") != 2 {
		t.Fatalf("got %v and %s", err, want)
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"CRLF":                         crlf,
		"CR":                           strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":                          "\ufeff" + clean,
		"UTF-16":                       utf16,
		"comments and empty documents": "# saved by hand\n---\n---\n" + first + "--- # next\n" + second + "\n---\n# the end\n",
		"JSON":                         want,
		"List":                         `{"apiVersion": "v1", "kind": "List", "items": [` + strings.Replace(want, "\n", ",", 1) + "]}",
	} {
		if got, err := read(t, content); got != want {
			t.Errorf("%s: got %v and %s", name, err, got)
		}
	}
}

func TestBadManifestsAreNamedAndNeverQuoted(t *testing.T) {
	const secret = "stringData: {password: hunter2}\n"
	for content, want := range map[string]string{
		"# nothing\n":               "no objects",
		"apiVersion: v1\n" + secret: "an apiVersion and a kind",
		"hunter2\n":                 "an apiVersion and a kind",
		"apiVersion: v1\nkind: Secret\n" + secret:                                      "metadata.name is required",
		"kind: [Secret\n" + secret:                                                     "app.yaml",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: s, labels: {v: 1}}\n" + secret: "labels",
		"apiVersion: v1\nkind: List\nitems:\n- " + secret:                              "app.yaml",
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}
