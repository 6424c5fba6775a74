package helm

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/model/template"
)

// RecordKind is the kind in which Helm stores its records, unless HELM_DRIVER says otherwise.
var RecordKind = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}

// RecordSelector is the label selector for records, and NameLabel has the name of a record's release.
const (
	RecordSelector = "owner=helm"
	NameLabel      = "name"
)

const recordType = "helm.sh/release.v1"

// The limits on what is read of one record. A Secret holds a megabyte, which can unpack to a gigabyte.
const (
	maxBytes = 32 << 20
	// maxEntries is the most hooks, and the most files.
	maxEntries = 5000
	// maxDocuments is the most YAML documents that are parsed, and maxDocumentBytes the largest: no server stores a larger object.
	maxDocuments     = 2000
	maxDocumentBytes = 3 << 20
	maxCRDs          = 500
)

// errMalformed replaces the decoders' errors, which may quote a chart's values.
var errMalformed = errors.New("data.release is not a release as Helm encodes it")

// Record is what one revision of a release lists. It has nothing else of the Secret, and so no values.
type Record struct {
	metav1.ObjectMeta
	// Hooks has the HookKey of each hook.
	Hooks []template.Key
	// CRDs names the CRDs in the chart's crds/. Helm does not record those of subcharts.
	CRDs []string
}

// Release returns the release that the record belongs to.
func (r *Record) Release() Release { return Release{r.Namespace, r.Labels[NameLabel]} }

// ReadRecord reads a Secret that RecordSelector matches. With an error it still returns a Record, which lists nothing.
func ReadRecord(secret *unstructured.Unstructured) (*Record, error) {
	name := secret.GetLabels()[NameLabel]
	r := &Record{ObjectMeta: metav1.ObjectMeta{
		Namespace: secret.GetNamespace(), Name: secret.GetName(), ResourceVersion: secret.GetResourceVersion(), Labels: map[string]string{NameLabel: name},
	}}
	if secret.Object["type"] != recordType || name == "" {
		return r, nil
	}
	data, _, _ := unstructured.NestedString(secret.Object, "data", "release")
	release, err := decode(data)
	if err != nil {
		return r, err
	}
	budget := maxDocuments
	for _, hook := range release.Hooks {
		for _, key := range keysIn(strings.NewReader(hook.Manifest), &budget) {
			if key.Namespace == "" || key.Namespace == r.Namespace {
				r.Hooks = append(r.Hooks, HookKey(key))
			}
		}
	}
	for _, file := range release.Chart.Files {
		if !strings.HasPrefix(file.Name, "crds/") || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file.Name))) {
			continue
		}
		for _, key := range keysIn(bytes.NewReader(file.Data), &budget) {
			if key.GroupKind() == template.CRDKind && len(validation.IsDNS1123Subdomain(key.Name)) == 0 {
				r.CRDs = append(r.CRDs, key.Name)
			}
		}
	}
	return r, nil
}

// storedRelease is the part of Helm's release that a Record is made from. Helm 3 and 4 store it alike.
type storedRelease struct {
	Hooks bounded[struct{ Manifest string }]
	Chart struct {
		Files bounded[struct {
			Name string
			Data []byte
		}]
	}
}

// bounded is a list of which only the first maxEntries are decoded.
type bounded[T any] []T

func (b *bounded[T]) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() && len(*b) < maxEntries {
		var item T
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		*b = append(*b, item)
	}
	return nil
}

// decode undoes the Secret's base64, Helm's own, and Helm's gzip.
func decode(data string) (*storedRelease, error) {
	packed := base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, errMalformed
	}
	text, err := io.ReadAll(io.LimitReader(unpacked, maxBytes+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("data.release unpacks to more than %d MiB", maxBytes>>20)
	}
	var release storedRelease
	if err != nil || json.Unmarshal(text, &release) != nil {
		return nil, errMalformed
	}
	return &release, nil
}

// keysIn returns the objects in a YAML stream, and takes each document off the budget. It skips what is no object.
func keysIn(stream io.Reader, budget *int) (keys []template.Key) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(stream))
	for ; *budget > 0; *budget-- {
		document, err := documents.Read()
		if err != nil {
			break
		}
		var obj struct {
			metav1.TypeMeta
			Metadata struct{ Namespace, Name string }
		}
		if len(document) <= maxDocumentBytes && yaml.Unmarshal(document, &obj) == nil && obj.Metadata.Name != "" {
			keys = append(keys, template.NewKey(obj.APIVersion, obj.Kind, obj.Metadata.Namespace, obj.Metadata.Name))
		}
	}
	return keys
}
