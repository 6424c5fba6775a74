package witness_test

import (
	"testing"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/witness"
	"github.com/skein-dev/skein/internal/testing/hubtest"
)

func TestAServerGivesItsOwnNameAndTheStoresPresentVersion(t *testing.T) {
	one, other := hubtest.Start(t), hubtest.Start(t)
	ask := func(h *hubtest.Hub) informer.Testimony {
		w, err := witness.New(h.Fleet.Config)
		if err != nil {
			t.Fatal(err)
		}
		said, err := w(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return said
	}
	before := ask(one)
	one.Fleet.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
	written := one.Fleet.Field("configmaps/default/settings", "{.metadata.resourceVersion}")
	if after := ask(one); after.Process == "" || after.Process != before.Process || informer.Newer(written, after.Version) {
		t.Errorf("it said %+v, and after a write at %s it says %+v", before, written, after)
	}
	if ask(other).Process == before.Process {
		t.Error("two servers have one name")
	}
}
