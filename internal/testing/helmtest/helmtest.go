// Package helmtest writes what Helm would store, for tests that do not run it.
package helmtest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// Hook is the field of the metadata that makes an object a hook.
const Hook = "annotations: {helm.sh/hook: pre-install}"

// Of is the field of the metadata that Helm gives the ordinary objects of a release.
func Of(namespace, release string) string {
	return fmt.Sprintf("annotations: {meta.helm.sh/release-name: %s, meta.helm.sh/release-namespace: %s}", release, namespace)
}

// Record is the Secret of one revision of a release, with the chart's files by name, and its hooks' manifests.
func Record(release string, revision int, files map[string]string, hooks ...string) string {
	type hook struct {
		Manifest string `json:"manifest"`
	}
	type file struct {
		Name string `json:"name"`
		Data []byte `json:"data"`
	}
	var stored struct {
		Hooks []hook `json:"hooks"`
		Chart struct {
			Files []file `json:"files"`
		} `json:"chart"`
	}
	for _, manifest := range hooks {
		stored.Hooks = append(stored.Hooks, hook{manifest})
	}
	for name, data := range files {
		stored.Chart.Files = append(stored.Chart.Files, file{name, []byte(data)})
	}
	text, _ := json.Marshal(stored) // Strings always encode.
	return RecordOf(release, revision, text)
}

// RecordOf is a Record with any content.
func RecordOf(release string, revision int, content []byte) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // A Buffer takes every write.
	writer.Close()
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: helm.sh/release.v1, data: {release: "%s"},
  metadata: {name: sh.helm.release.v1.%s.v%d, labels: {owner: helm, name: %[2]s}}}
---
`, encode([]byte(encode(packed.Bytes()))), release, revision)
}
