// Package overviewtest makes up fleets for the tests of the overview and the dashboard. It touches no server.
package overviewtest

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

//go:embed sample.yaml
var sample string

//go:embed waiting.yaml
var waiting string

// SecretValue is planted in the sample, wherever a binding could hold one.
const SecretValue = "hunter2"

// Sample returns a small fleet with one of each kind of trouble.
func Sample(t testing.TB) []metav1.Object { return decode(t, sample) }

// Waiting returns more objects for the sample: what waits for a person, what is not known, and a rollout that was rolled back.
func Waiting(t testing.TB) []metav1.Object { return decode(t, waiting) }

func decode(t testing.TB, documents string) (objects []metav1.Object) {
	t.Helper()
	for document := range strings.SplitSeq(documents, "\n---\n") {
		obj, _, err := scheme.Codecs.UniversalDeserializer().Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, obj.(metav1.Object))
	}
	return objects
}

// Large returns 100 clusters and 5,000 healthy workloads, each with this many copies.
func Large(copies int) (objects []metav1.Object) {
	names := make([]string, 100)
	for i := range names {
		names[i] = fmt.Sprintf("cluster-%02d", i)
		objects = append(objects, &clusterv1alpha1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: names[i]},
			Status:     clusterv1alpha1.ClusterStatus{Conditions: []metav1.Condition{{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionTrue}}},
		})
	}
	for i := range 5000 {
		b := Deployment(fmt.Sprintf("team-%02d", i/100), fmt.Sprintf("app-%04d", i))
		for c := range copies {
			Place(b, names[(i+c)%len(names)], int32(1+(i+c)%3))
		}
		objects = append(objects, b)
	}
	return objects
}

// Deployment returns the binding of a Deployment that is claimed, and placed nowhere.
func Deployment(namespace, name string) *workv1alpha2.ResourceBinding {
	return &workv1alpha2.ResourceBinding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name + "-deployment", Annotations: map[string]string{policyv1alpha1.PropagationPolicyNameAnnotation: "apps"},
		},
		Spec: workv1alpha2.ResourceBindingSpec{Resource: workv1alpha2.ObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}},
	}
}

// Place gives a binding a healthy copy, and returns the copy's report.
func Place(b *workv1alpha2.ResourceBinding, cluster string, replicas int32) *workv1alpha2.AggregatedStatusItem {
	b.Spec.Replicas += replicas
	b.Spec.Clusters = append(b.Spec.Clusters, workv1alpha2.TargetCluster{Name: cluster, Replicas: replicas})
	b.Status.AggregatedStatus = append(b.Status.AggregatedStatus, workv1alpha2.AggregatedStatusItem{ClusterName: cluster, Applied: true, Health: workv1alpha2.ResourceHealthy})
	return &b.Status.AggregatedStatus[len(b.Status.AggregatedStatus)-1]
}
