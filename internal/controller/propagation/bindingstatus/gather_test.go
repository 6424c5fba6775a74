package bindingstatus

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/testing/apitest"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAWriteWaitsOnlyForMembersThatAreLikelyToFollow(t *testing.T) {
	var (
		pending  = interpreter.Report{Health: workv1alpha2.ResourceUnknown}
		starting = interpreter.Report{Current: true, Health: workv1alpha2.ResourceUnhealthy}
		ready    = interpreter.Report{Current: true, Health: workv1alpha2.ResourceHealthy}
		outdated = interpreter.Report{Health: workv1alpha2.ResourceHealthy}
	)
	for name, c := range map[string]struct {
		reports []interpreter.Report
		stored  []workv1alpha2.AggregatedStatusItem
		reason  string
		waits   bool
	}{
		"no members":            {},
		"all ready":             {reports: []interpreter.Report{ready, ready}},
		"all starting":          {reports: []interpreter.Report{starting, starting}},
		"one not applied":       {reports: []interpreter.Report{starting, pending}, waits: true},
		"one not ready":         {reports: []interpreter.Report{ready, starting}, waits: true},
		"one a revision behind": {reports: []interpreter.Report{outdated, ready}, waits: true},
		"one no longer ready":   {reports: []interpreter.Report{ready, starting}, stored: []workv1alpha2.AggregatedStatusItem{{Health: workv1alpha2.ResourceHealthy}}},
		"one refused its copy":  {reports: []interpreter.Report{ready, pending}, reason: bindingmeta.ReasonApplyFailed},
	} {
		if got := (summary{reports: c.reports, fullyApplied: metav1.Condition{Reason: c.reason}}).mayWait(c.stored); got != c.waits {
			t.Errorf("%s: waits is %t", name, got)
		}
	}
}

func TestABindingThatIsEvictedBeforeItsFirstReportStillHearsOfItsOldCopy(t *testing.T) {
	web := &template.Template{Unstructured: &unstructured.Unstructured{Object: map[string]any{}}}
	b := &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{
		GracefulEvictionTasks: []workv1alpha2.GracefulEvictionTask{{FromCluster: "member1"}},
	}}
	work := &workv1alpha1.Work{
		ObjectMeta: metav1.ObjectMeta{Namespace: clusterv1alpha1.ExecutionNamespace("member1")},
		Status:     workv1alpha1.WorkStatus{Conditions: []metav1.Condition{{Type: workv1alpha1.ConditionApplied, Status: metav1.ConditionTrue}}},
	}
	cluster := func(string) *clusterv1alpha1.Cluster { return &clusterv1alpha1.Cluster{} }
	if s := gather(input{template: web, binding: b, works: []*workv1alpha1.Work{work}, cluster: cluster}); s.noReports || !s.items[0].Applied {
		t.Errorf("silent is %t, with the items %+v", s.noReports, s.items)
	}
}

func TestTheReportsOfAClusterThatNoControllerServesAreNotTrusted(t *testing.T) {
	cluster := apitest.Parse[clusterv1alpha1.Cluster](t, "status: {conditions: [{type: Ready, status: 'True'}, {type: Served, status: 'False'}]}")
	work := apitest.Parse[workv1alpha1.Work](t, "status: {conditions: [{type: Applied, status: 'True'}], manifestStatuses: [{health: Healthy}]}")
	in := input{template: &template.Template{}, binding: &workv1alpha2.ResourceBinding{}, cluster: func(string) *clusterv1alpha1.Cluster { return cluster }}
	if item := in.readCopy(bindingmeta.Target{}, work, workv1alpha2.WithheldCopy{}).item; item.Health != workv1alpha2.ResourceUnknown {
		t.Errorf("got %+v", item)
	}
}
