package e2e

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestOfClustersCreatedAtOnceWithOneIDOnlyOneIsStored(t *testing.T) {
	e := parallel(t)
	server := e.startSideServer("--data-dir=" + t.TempDir()) // no controller reads it, so the Clusters disturb nobody
	server.fleet.field("namespace/default", ".kind").Becomes("Namespace")
	clusters := server.own.skeinClient().ClusterV1alpha1().Clusters()
	create := func(name string) error {
		_, err := clusters.Create(t.Context(), &clusterv1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Pull, ID: "same"},
		}, metav1.CreateOptions{})
		return err
	}
	var racers sync.WaitGroup
	var stored atomic.Int32
	for i := range 8 {
		racers.Go(func() {
			if err := create(fmt.Sprint("racer", i)); err == nil {
				stored.Add(1)
			} else if !apierrors.IsInvalid(err) {
				t.Error(err)
			}
		})
	}
	if racers.Wait(); stored.Load() != 1 {
		t.Fatalf("%d were stored", stored.Load())
	}
	server.own.kubectl("delete", "clusters", "--all")
	expect.NoError(t, create("successor"))
}
