package storage

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/value"
	"k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	testQuota = 16 << 20
	// resources are all that are confidential.
	resources = "secrets, works.work.karmada.io, rolloutsnapshots.fleet.skein.dev, clusterrolloutsnapshots.fleet.skein.dev, " +
		"overridepolicies.policy.karmada.io, clusteroverridepolicies.policy.karmada.io"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// fixture is an empty etcd and an empty host.
type fixture struct {
	t       *testing.T
	etcd    *Embedded
	host    corev1client.SecretsGetter
	secrets corev1client.SecretInterface
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	embedded, err := StartEmbedded(t.Context(), t.TempDir(), testQuota)
	must(t, err)
	t.Cleanup(func() { must(t, embedded.Close()) })
	host := fake.NewClientset().CoreV1()
	return fixture{t, embedded, host, host.Secrets("skein-system")}
}

func (f fixture) open(encryptionConfig string) (*Store, error) {
	return f.etcd.Open(f.t.Context(), encryptionConfig, f.host)
}

// config writes an EncryptionConfiguration with secretbox keys, given as name and value in turn.
func (f fixture) config(resources string, keys ...string) string {
	var list []string
	for i := 0; i < len(keys); i += 2 {
		list = append(list, fmt.Sprintf("{name: %s, secret: %s}", keys[i], base64.StdEncoding.EncodeToString([]byte(keys[i+1]))))
	}
	path := filepath.Join(f.t.TempDir(), "encryption.yaml")
	must(f.t, os.WriteFile(path, fmt.Appendf(nil, `
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [%s], providers: [{secretbox: {keys: [%s]}}]}]`, resources, strings.Join(list, ", ")), 0o600))
	return path
}

func transformerOf(t *testing.T, s *Store, resource string) value.Transformer {
	t.Helper()
	options, err := s.Options(nil).GetRESTOptions(schema.ParseGroupResource(resource), nil)
	must(t, err)
	return options.StorageConfig.Transformer
}

func TestKeysAndEncryptionOfResourcesAreSettled(t *testing.T) {
	store, err := newFixture(t).open("")
	must(t, err)
	for resource, want := range map[string]struct {
		key       string
		encrypted bool
	}{
		"configmaps":                                {"/skein/core/configmaps", false},
		"deployments.apps":                          {"/skein/apps/deployments", false},
		"secrets.example.com":                       {"/skein/example.com/secrets", false},
		"rolloutsnapshots.fleet.skein.dev":          {"/skein/fleet.skein.dev/rolloutsnapshots", true},
		"secrets":                                   {"/skein/core/secrets", true},
		"works.work.karmada.io":                     {"/skein/work.karmada.io/works", true},
		"overridepolicies.policy.karmada.io":        {"/skein/policy.karmada.io/overridepolicies", true},
		"clusteroverridepolicies.policy.karmada.io": {"/skein/policy.karmada.io/clusteroverridepolicies", true},
	} {
		options, err := store.Options(nil).GetRESTOptions(schema.ParseGroupResource(resource), nil)
		must(t, err)
		if key := options.StorageConfig.Prefix + "/" + options.ResourcePrefix; key != want.key {
			t.Errorf("%s are under %s, want %s", resource, key, want.key)
		}
		stored, err := options.StorageConfig.Transformer.TransformToStorage(t.Context(), []byte("hunter2"), value.DefaultContext(want.key))
		must(t, err)
		if bytes.HasPrefix(stored, []byte("k8s:enc:secretbox:v1:skein:")) != want.encrypted || bytes.Contains(stored, []byte("hunter2")) == want.encrypted {
			t.Errorf("%s are stored as %q, want encrypted=%v", resource, stored, want.encrypted)
		}
	}
}

func TestReplicasThatStartTogetherReadEachOthersLargeWorks(t *testing.T) {
	f := newFixture(t)
	var stores [4]*Store
	var errs [4]error
	var replicas sync.WaitGroup
	for i := range stores {
		replicas.Go(func() { stores[i], errs[i] = f.open("") })
	}
	replicas.Wait()
	for _, err := range errs {
		must(t, err)
	}

	work := bytes.Repeat([]byte(`\u003c`), 1<<20)
	stored, err := transformerOf(t, stores[0], "works.work.karmada.io").TransformToStorage(t.Context(), work, value.DefaultContext("w"))
	must(t, err)
	if len(stored) > len(work)/100 {
		t.Errorf("%d bytes were stored as %d: compression must come before encryption", len(work), len(stored))
	}
	for _, store := range stores[1:] {
		read, _, err := transformerOf(t, store, "works.work.karmada.io").TransformFromStorage(t.Context(), stored, value.DefaultContext("w"))
		if err != nil || !bytes.Equal(read, work) {
			t.Errorf("another replica cannot read the Work: %v", err)
		}
	}
}

func TestAMissingOrWrongKeyStopsTheServerAndIsNeverReplaced(t *testing.T) {
	f := newFixture(t)
	_, err := f.open("")
	must(t, err)
	right, err := f.secrets.Get(t.Context(), KeySecret, metav1.GetOptions{})
	must(t, err)

	must(t, f.secrets.Delete(t.Context(), KeySecret, metav1.DeleteOptions{}))
	_, err = f.open("")
	wantError(t, err, "its key is missing: restore the Secret skein-system/skein-encryption-key")

	// This create also proves that no new key was made.
	other := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: KeySecret}, Data: map[string][]byte{keyField: []byte("short")}}
	_, err = f.secrets.Create(t.Context(), other, metav1.CreateOptions{})
	must(t, err)
	_, err = f.open("")
	wantError(t, err, "32 bytes in data.key, but has 5")

	other.Data[keyField] = make([]byte, keySize)
	_, err = f.secrets.Update(t.Context(), other, metav1.UpdateOptions{})
	must(t, err)
	_, err = f.open("")
	wantError(t, err, "does not contain the key that the stored secrets were written with")

	_, err = f.secrets.Update(t.Context(), right, metav1.UpdateOptions{})
	must(t, err)
	_, err = f.open("")
	must(t, err)
}

func TestAnEncryptionConfigurationTakesOverFromTheGeneratedKey(t *testing.T) {
	f := newFixture(t)
	_, err := f.open("")
	must(t, err)
	secret, err := f.secrets.Get(t.Context(), KeySecret, metav1.GetOptions{})
	must(t, err)
	generated, next := string(secret.Data[keyField]), strings.Repeat("n", keySize)

	_, err = f.open(f.config(resources, "next", next))
	wantError(t, err, "does not contain the key")
	_, err = f.open(f.config(resources, "next", next, "skein", generated))
	must(t, err)
	_, err = f.open(f.config(resources, "next", next))
	must(t, err)
}

func TestAConfigurationThatLeavesSecretsPlainIsRefused(t *testing.T) {
	f := newFixture(t)
	_, err := f.open(f.config("configmaps", "k", strings.Repeat("k", keySize)))
	wantError(t, err, "leaves secrets plain")
}

func TestWhatAConfigurationOmitsIsEncryptedAsSecretsAre(t *testing.T) {
	f := newFixture(t)
	first, second := strings.Repeat("1", keySize), strings.Repeat("2", keySize)
	store, err := f.open(f.config("secrets", "first", first))
	must(t, err)
	for _, resource := range confidential {
		stored, err := transformerOf(t, store, resource.String()).TransformToStorage(t.Context(), []byte("hunter2"), value.DefaultContext("key"))
		if err != nil || !isEncrypted(stored) {
			t.Errorf("%s are stored as %q: %v", resource, stored, err)
		}
	}

	t.Log("An override policy that was stored plain opens, is encrypted, and follows the rotation of the Secrets' key")
	const resource, key = "overridepolicies.policy.karmada.io", "/skein/policy.karmada.io/overridepolicies/shop/a"
	for at, plain := range map[string]string{key: "hunter2", canaryPrefix + resource: canaryText} {
		_, err := store.etcd.Put(t.Context(), at, plain)
		must(t, err)
	}
	for _, keys := range [][]string{{"first", first}, {"second", second, "first", first}, {"second", second}} {
		store, err := f.open(f.config("secrets", keys...))
		must(t, err)
		found, err := store.etcd.Get(t.Context(), key)
		must(t, err)
		stored := found.Kvs[0].Value
		data, _, err := transformerOf(t, store, resource).TransformFromStorage(t.Context(), stored, value.DefaultContext(key))
		if err != nil || string(data) != "hunter2" || !bytes.HasPrefix(stored, []byte("k8s:enc:secretbox:v1:"+keys[0])) {
			t.Errorf("with the key %s it is stored as %q, and read as %q: %v", keys[0], stored, data, err)
		}
	}
	_, err = f.open(f.config("secrets", "first", first))
	wantError(t, err, "does not contain the key")
}

func TestEmbeddedEtcdIsPrivateLockedAndDurableInAnyDirectory(t *testing.T) {
	for name, dir := range map[string]string{"short": "d", "long": strings.Repeat("d", 120), "odd": "a b%#"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// t.TempDir is too long for a socket.
			parent, err := os.MkdirTemp("", "")
			must(t, err)
			t.Cleanup(func() { must(t, os.RemoveAll(parent)) })
			dir := filepath.Join(parent, dir)

			for run := range int64(2) {
				embedded, err := StartEmbedded(t.Context(), dir, testQuota)
				must(t, err)
				_, err = StartEmbedded(t.Context(), dir, testQuota)
				wantError(t, err, "is locked by another Skein API server")
				info, err := os.Stat(embedded.socketDir)
				must(t, err)
				if info.Mode().Perm() != 0o700 {
					t.Errorf("the socket's directory has mode %v", info.Mode())
				}

				client, err := dial(storagebackend.TransportConfig{ServerList: []string{embedded.Endpoint}})
				must(t, err)
				put, err := client.Put(t.Context(), "key", "value", clientv3.WithPrevKV())
				must(t, err)
				if kept := put.PrevKv != nil; kept != (run > 0) {
					t.Errorf("run %d found an earlier value: %v", run, kept)
				}
				must(t, client.Close())
				must(t, embedded.Close())
			}
		})
	}
}
