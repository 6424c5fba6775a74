package fleetendpoint

import (
	"context"
	"fmt"
	"testing"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/pkg/apis/apps"
	"k8s.io/kubernetes/pkg/apis/batch"
	api "k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/printers"
	printersinternal "k8s.io/kubernetes/pkg/printers/internalversion"
	printerstorage "k8s.io/kubernetes/pkg/printers/storage"

	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// These are parts of a binding's spec.
const (
	twice   = "replicas: 2, clusters: [{name: a, replicas: 2}, {name: b, replicas: 2}],"
	halves  = "replicas: 2, clusters: [{name: a, replicas: 1}, {name: b, replicas: 1}], " + divides
	divides = "placement: {replicaScheduling: {replicaSchedulingType: Divided}},"
	weakest = "statusAggregation: WeakestMember,"
)

func bindingWith(spec, reports string) *workv1alpha2.ResourceBinding {
	return fixture.Fields[workv1alpha2.ResourceBinding]("spec: {" + spec + "}, status: {aggregatedStatus: [" + reports + "]}")
}

func TestWhatIsWantedIsWhatTheCountedCopiesShouldHave(t *testing.T) {
	const evicting = "gracefulEvictionTasks: [{fromCluster: c, replicas: 1, purgeMode: Gracefully}],"
	reports := func(cluster string, replicas int) string {
		return fmt.Sprintf("{clusterName: %s, status: {specReplicas: %d}},", cluster, replicas)
	}
	for name, tc := range map[string]struct {
		spec, reports string
		helm, behind  bool
		want          int64
	}{
		"duplicated":                       {spec: twice, reports: reports("a", 2) + reports("b", 2), want: 4},
		"a member that refuses or is down": {spec: twice, reports: reports("a", 2) + "{clusterName: b}", behind: true, want: 4},
		"an override that adds":            {spec: twice, reports: reports("a", 5), behind: true, want: 7},
		"an override that takes away":      {spec: twice, reports: reports("a", 0) + reports("b", 2), want: 2},
		"a scale-up on its way":            {spec: twice, reports: reports("a", 1) + reports("b", 1), behind: true, want: 4},
		"a message that quotes the key":    {spec: twice, reports: `{clusterName: a, status: {message: '{"specReplicas":9}'}}`, want: 4},
		"placed nowhere":                   {want: 2},
		"divided":                          {spec: halves, reports: reports("a", 9), want: 2},
		"divided, and short of capacity":   {spec: divides + "clusters: [{name: a, replicas: 1}]", want: 2},
		"the weakest member":               {spec: twice + weakest, want: 2},
		"Helm's":                           {spec: twice, helm: true, want: 2},
		"Helm's, summed":                   {spec: twice + "statusAggregation: Summed", helm: true, want: 4},
		"an evicted copy that runs":        {spec: twice + evicting, reports: reports("c", 2), want: 6},
		"an evicted share that runs":       {spec: halves + evicting, reports: reports("c", 1), want: 3},
		"an evicted copy that is down":     {spec: twice + evicting, want: 4},
		"an evicted copy that is kept":     {spec: twice + "gracefulEvictionTasks: [{fromCluster: c, purgeMode: Never, suppressDeletion: true}]", reports: reports("c", 2), want: 4},
	} {
		template := &metav1.ObjectMeta{Generation: 1}
		if tc.helm {
			template.Labels = map[string]string{"app.kubernetes.io/managed-by": "Helm"}
		}
		if tc.behind {
			template.Generation++
		}
		if got := wantedReplicas(bindingWith(tc.spec, tc.reports), template, 2, 1); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

func TestAJobsCompletionsAreThoseOfTheCountedCopies(t *testing.T) {
	for name, tc := range map[string]struct {
		spec                     string
		completions, parallelism int32
		complete                 bool
		want                     string
	}{
		"duplicated":                 {twice, 3, 2, false, "3/6"},
		"divided":                    {halves, 6, 2, false, "3/6"},
		"the weakest copy":           {twice + weakest, 3, 2, false, "3/3"},
		"the weakest part":           {halves + weakest, 6, 2, false, "3/6"},
		"the weakest part, all done": {halves + weakest, 6, 2, true, "3/3"},
		"a duplicated queue":         {twice, 0, 2, false, "3/2 of 4"},
		"a divided queue":            {halves, 0, 2, false, "3/2"},
		"placed nowhere":             {"", 3, 2, false, "3/3"},
	} {
		job := &batch.Job{Spec: batch.JobSpec{Parallelism: &tc.parallelism}, Status: batch.JobStatus{Succeeded: 3}}
		if tc.completions > 0 {
			job.Spec.Completions = &tc.completions
		}
		if tc.complete {
			job.Status.Conditions = []batch.JobCondition{{Type: batch.JobComplete, Status: api.ConditionTrue}}
		}
		if got := completions(bindingWith(tc.spec, ""), job); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

type listedBindings struct {
	rest.Lister
	list workv1alpha2.ResourceBindingList
}

func (l *listedBindings) List(context.Context, *metainternalversion.ListOptions) (runtime.Object, error) {
	return &l.list, nil
}

func BenchmarkTableOf10000Deployments(b *testing.B) {
	const report = `status: {specReplicas: 2, observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, conditions: [
		{type: Available, status: "True", reason: MinimumReplicasAvailable, message: Deployment has minimum availability., lastTransitionTime: "2026-01-01T00:00:00Z"},
		{type: Progressing, status: "True", reason: NewReplicaSetAvailable, message: ReplicaSet has successfully progressed., lastTransitionTime: "2026-01-01T00:00:00Z"}]}`
	binding, bindings, deployments := bindingWith(twice, "{clusterName: a, "+report+"}, {clusterName: b, "+report+"}"), &listedBindings{}, &apps.DeploymentList{}
	for i := range 10_000 {
		binding.Spec.Resource.UID = types.UID(fmt.Sprint(i))
		bindings.list.Items = append(bindings.list.Items, *binding)
		deployments.Items = append(deployments.Items, apps.Deployment{ObjectMeta: metav1.ObjectMeta{UID: binding.Spec.Resource.UID}})
	}
	table := workloadTable{printerstorage.TableConvertor{TableGenerator: printers.NewTableGenerator().With(printersinternal.AddHandlers)}, "Deployment", bindings}
	for b.Loop() {
		if _, err := table.ConvertToTable(b.Context(), deployments, nil); err != nil {
			b.Fatal(err)
		}
	}
}
