package fleetendpoint

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apistorage "k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/skein-dev/skein/internal/storage"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

var freeze = flag.Bool("freeze", false, "Write the fixtures and the rows of resources that have none. Those that exist are never rewritten.")

// In frozenDir, RESOURCE.json is an object, and RESOURCE.bin its bytes in etcd where those are not that JSON.
const (
	frozenDir = "testdata/frozen"
	keyTable  = "testdata/keys.txt"
	frozenKey = "the key of the frozen fixtures.."
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// If this fails for a resource that is not new, a release could not read what an earlier one has stored.
func TestEveryStoredKindReadsItsFrozenBytesAndKeepsItsKeyAndForm(t *testing.T) {
	embedded, err := storage.StartEmbedded(t.Context(), t.TempDir(), 1<<30)
	must(t, err)
	t.Cleanup(func() { must(t, embedded.Close()) })
	etcd, err := clientv3.NewFromURL(embedded.Endpoint)
	must(t, err)
	t.Cleanup(func() { must(t, etcd.Close()) })
	host := fake.NewClientset(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: fleetv1alpha1.SystemNamespace, Name: storage.KeySecret},
		Data:       map[string][]byte{"key": []byte(frozenKey)},
	})
	store, err := embedded.Open(t.Context(), "", host.CoreV1())
	must(t, err)
	t.Cleanup(store.Close)
	storages := openEveryResource(t, store, host)

	table, err := os.ReadFile(keyTable)
	must(t, err)
	rows := strings.Split(strings.TrimSpace(string(table)), "\n")
	for _, name := range slices.Sorted(maps.Keys(storages)) {
		t.Run(name, func(t *testing.T) {
			s, file := storages[name], filepath.Join(frozenDir, name)
			i := slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(row, name+" ") })
			if i < 0 && !*freeze {
				t.Fatal("the resource has no frozen bytes: run this test with -freeze")
			} else if i < 0 {
				rows, i = append(rows, s.freeze(t, etcd, name, file)), len(rows)
			}
			want, err := os.ReadFile(file + ".json")
			must(t, err)
			frozen, err := os.ReadFile(file + ".bin")
			if os.IsNotExist(err) {
				frozen, err = want, nil
			}
			must(t, err)

			_, err = etcd.Put(t.Context(), strings.Fields(rows[i])[1], string(frozen))
			must(t, err)
			obj := s.newObject()
			must(t, s.Get(t.Context(), s.keyOf(t, want), apistorage.GetOptions{}, obj))
			// A later release may add fields, but must keep every one that was there.
			if got := s.asJSON(t, obj); !equality.Semantic.DeepDerivative(decode(t, want), decode(t, got)) {
				t.Errorf("the frozen bytes read as\n%s\nand were\n%s", got, want)
			}
			if row, _ := s.write(t, etcd, name, obj); row != rows[i] {
				t.Errorf("it is now stored as\n%s\nand was\n%s", row, rows[i])
			}
		})
	}
	for _, row := range rows {
		if name, _, _ := strings.Cut(row, " "); storages[name] == nil && name != "#" {
			t.Errorf("%s was stored, and is no longer served", name)
		}
	}
	if *freeze {
		slices.Sort(rows)
		must(t, os.WriteFile(keyTable, []byte(strings.Join(rows, "\n")+"\n"), 0o600))
	}
}

func decode(t *testing.T, data []byte) (tree any) {
	t.Helper()
	must(t, json.Unmarshal(data, &tree))
	return tree
}

func (s *resourceStorage) keyOf(t *testing.T, data []byte) string {
	t.Helper()
	var obj metav1.PartialObjectMetadata
	must(t, json.Unmarshal(data, &obj))
	key, err := s.key(&obj)
	must(t, err)
	return key
}

// write stores obj anew, and returns its row of the table and its bytes in etcd.
func (s *resourceStorage) write(t *testing.T, etcd *clientv3.Client, name string, obj runtime.Object) (string, []byte) {
	t.Helper()
	_, err := etcd.Delete(t.Context(), "/", clientv3.WithPrefix())
	must(t, err)
	must(t, s.Versioner().PrepareObjectForStorage(obj))
	must(t, s.Create(t.Context(), s.keyOf(t, s.asJSON(t, obj)), obj, s.newObject(), 0))
	stored, err := etcd.Get(t.Context(), "/", clientv3.WithPrefix())
	must(t, err)
	key, value := stored.Kvs[0].Key, stored.Kvs[0].Value

	encoded, err := runtime.Encode(s.codec, obj)
	must(t, err)
	form := "json"
	if bytes.HasPrefix(encoded, []byte("k8s\x00")) {
		form = "protobuf"
	}
	for prefix, step := range map[string]string{"skein:gzip:v1:": "+gzip", "k8s:enc:secretbox:v1:skein:": "+secretbox"} {
		if bytes.HasPrefix(value, []byte(prefix)) {
			form += step
		}
	}
	return fmt.Sprint(name, " ", string(key), " ", s.storedKind(t, obj).GroupVersion(), " ", form), value
}

func (s *resourceStorage) freeze(t *testing.T, etcd *clientv3.Client, name, file string) (row string) {
	t.Helper()
	obj := s.sample(t, name)
	row, value := s.write(t, etcd, name, obj)
	must(t, s.Get(t.Context(), s.keyOf(t, s.asJSON(t, obj)), apistorage.GetOptions{}, obj))
	if json.Valid(value) {
		must(t, os.WriteFile(file+".json", value, 0o600))
		return row
	}
	must(t, os.WriteFile(file+".json", s.asJSON(t, obj), 0o600))
	must(t, os.WriteFile(file+".bin", value, 0o600))
	return row
}
