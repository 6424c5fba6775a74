package interpreter

import (
	"errors"
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestReplicasAskWhatTheMembersSchedulerWillCount(t *testing.T) {
	template := object(t, "Deployment", `spec: {replicas: 3, template: {spec: {nodeSelector: {disk: ssd}, priorityClassName: high,
		initContainers: [{name: setup, resources: {requests: {memory: 1Gi}}}, {name: sidecar, restartPolicy: Always, resources: {requests: {cpu: 100m}}}],
		containers: [{name: app, resources: {requests: {memory: 64Mi}, limits: {cpu: 2, memory: 128Mi}}}]}}}`)
	replicas, err := kindOf(template).Replicas(t.Context(), template)
	must(t, err)
	equal(t, 3, replicas.Count)
	got, err := runtime.DefaultUnstructuredConverter.ToUnstructured(replicas.Requirements)
	must(t, err)
	equal(t, fields(t, "namespace: shop, priorityClassName: high, nodeClaim: {nodeSelector: {disk: ssd}}, resourceRequest: {cpu: 2100m, memory: 1Gi}"), got)
}

func TestReplicasOfEachKind(t *testing.T) {
	for _, tt := range []struct {
		kind, spec string
		want       *Replicas
	}{
		{"StatefulSet", "replicas: 0", &Replicas{}},
		{"ReplicaSet", "", &Replicas{Count: 1}},
		{"Pod", "", &Replicas{Count: 1}},
		{"Job", "parallelism: 3", &Replicas{Count: 3}},
		{"Job", "parallelism: 3, completions: 2", &Replicas{Count: 2}},
		{"DaemonSet", "", nil},
		{"CronJob", "", nil},
		{"Gadget", "replicas: 4", nil},
	} {
		template := object(t, tt.kind, "spec: {"+tt.spec+"}")
		got, err := kindOf(template).Replicas(t.Context(), template)
		must(t, err)
		equal(t, tt.want, got)
	}
}

func TestDividedJobConservesCompletionsAndGivesEveryPodWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		completions := rapid.Int32Min(1).Draw(t, "completions")
		template := object(t, "Job", fmt.Sprintf("spec: {parallelism: %d, completions: %d}", rapid.IntRange(1, 40).Draw(t, "parallelism"), completions))
		replicas, err := job{}.Replicas(t.Context(), template)
		must(t, err)
		var shares []workv1alpha2.TargetCluster
		for left := replicas.Count; left > 0; {
			share := rapid.Int32Range(1, left).Draw(t, "share")
			shares, left = append(shares, workv1alpha2.TargetCluster{Name: fmt.Sprint("member", len(shares)), Replicas: share}), left-share
		}

		var sum int32
		for _, share := range shares {
			obj := template.DeepCopy()
			must(t, job{}.SetReplicas(t.Context(), obj, share.Name, rapid.Permutation(shares).Draw(t, "order")))
			spec, err := decode[batchv1.JobSpec](obj, "spec")
			must(t, err)
			equal(t, share.Replicas, jobReplicas(spec))
			if *spec.Completions < share.Replicas {
				t.Fatalf("%s has %d completions for %d pods", share.Name, *spec.Completions, share.Replicas)
			}
			sum += *spec.Completions
		}
		equal(t, completions, sum)
	})
}

func TestSetReplicas(t *testing.T) {
	shares := []workv1alpha2.TargetCluster{{Name: "east", Replicas: 2}, {Name: "west", Replicas: 2}}
	for name, tt := range map[string]struct{ kind, cluster, spec, want string }{
		"a Deployment gets its share":         {"Deployment", "east", "replicas: 4", "replicas: 2"},
		"a cluster without a share gets all":  {"Deployment", "north", "replicas: 4", "replicas: 4"},
		"a duplicated Job keeps completions":  {"Job", "east", "parallelism: 2, completions: 6", "parallelism: 2, completions: 6"},
		"a work queue gets no completions":    {"Job", "east", "parallelism: 4", "parallelism: 2"},
		"an Indexed Job can be duplicated":    {"Job", "east", "parallelism: 2, completionMode: Indexed", "parallelism: 2, completionMode: Indexed"},
		"an unknown kind's replicas stay put": {"Gadget", "east", "replicas: 4", "replicas: 4"},
	} {
		t.Run(name, func(t *testing.T) {
			obj := object(t, tt.kind, "spec: {"+tt.spec+"}")
			must(t, kindOf(obj).SetReplicas(t.Context(), obj, tt.cluster, shares))
			equal(t, fields(t, tt.want), mapAt(obj.Object, "spec"))
		})
	}
	t.Run("an Indexed Job cannot be divided", func(t *testing.T) {
		obj := object(t, "Job", "spec: {parallelism: 4, completions: 4, completionMode: Indexed}")
		if err := kindOf(obj).SetReplicas(t.Context(), obj, "east", shares); !errors.Is(err, errIndexedJob) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestStartedCountsTheReplicasThatNeedNoReservation(t *testing.T) {
	for _, tt := range []struct {
		kind, status string
		want         int32
	}{
		{"Deployment", "", 0},
		{"Deployment", `{"replicas":2}`, 2},
		{"StatefulSet", `{"replicas":5}`, 3},
		{"Job", `{"active":1,"succeeded":1}`, 2},
		{"Job", `{"conditions":[{"type":"Failed","status":"True"}]}`, 3},
		{"Pod", "", 0},
		{"Pod", `{"phase":"Pending"}`, 3},
	} {
		var status *runtime.RawExtension
		if tt.status != "" {
			status = &runtime.RawExtension{Raw: []byte(tt.status)}
		}
		got, err := kindOf(object(t, tt.kind, "")).Started(t.Context(), 3, status)
		if err != nil || got != tt.want {
			t.Errorf("%s %s: got %d, %v; want %d", tt.kind, tt.status, got, err, tt.want)
		}
	}
}
