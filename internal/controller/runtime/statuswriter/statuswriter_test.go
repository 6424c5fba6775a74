package statuswriter_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/controller/runtime/statuswriter"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	"github.com/skein-dev/skein/internal/testing/hubtest/testclient"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	binding    = "resourcebindings/web-deployment"
	conditions = "{range .status.conditions[*]}{.type}={.reason} {end}"
)

// writer has the binding of the Deployment web as it was first read, which every write makes staler.
type writer struct {
	*statuswriter.Writer
	*fakehub.Hub
	t        *testing.T
	binding  workv1alpha2.Binding
	template *template.Template
}

func start(t *testing.T) writer {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + manifest.Binding("apps/v1", "Deployment", "web", ""))
	h.Run()
	return writer{statuswriter.New(h.Cache), h, t, h.Cache.Bindings.Get("default", "web-deployment"), &template.Template{Unstructured: h.Fleet.Get("deployments/web")}}
}

func (w writer) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) *metav1.Condition {
	return &metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

func (w writer) schedule(status metav1.ConditionStatus, reason, message string) error {
	return w.Scheduling(w.t.Context(), w.binding, w.template, &workv1alpha2.ResourceBindingStatus{
		SchedulerObservedGeneration: 1, Conditions: []metav1.Condition{*condition("Scheduled", status, reason, message)},
	})
}

func (w writer) render(message string) error {
	return w.Rendering(w.t.Context(), w.binding, w.template, condition("Rendered", "False", "RenderFailed", message), nil)
}

func (w writer) gather(reason, message string) error {
	return w.Copies(w.t.Context(), w.binding, w.template, statuswriter.Copies{
		Placed: []workv1alpha2.AggregatedStatusItem{{ClusterName: "east"}}, Retained: []workv1alpha2.RetainedCopy{{ClusterName: "west"}},
		FullyApplied: *condition("FullyApplied", "False", reason, message),
	})
}

func (w writer) aggregate(message string) error {
	return w.Aggregation(w.t.Context(), w.binding, w.template, condition("StatusAggregated", "False", "AggregationFailed", message))
}

// wantEvents compares the Events of both the binding and the template, in any order.
func (w writer) wantEvents(want ...string) {
	w.t.Helper()
	// Events are stored in the order in which they are recorded.
	w.Cache.Events.Event(w.template.Unstructured, corev1.EventTypeNormal, "Last", "")
	w.Fleet.AwaitEvent("web", "Last")
	slices.Sort(want)
	for _, name := range []string{"web", "web-deployment"} {
		got := slices.Sorted(strings.SplitSeq(w.Fleet.Events(name), "\n"))
		if got = slices.DeleteFunc(got, func(line string) bool { return line == "" || line == "Last: " }); !slices.Equal(got, want) {
			w.t.Errorf("The Events of %s are %q, want %q", name, got, want)
		}
	}
}

func TestReconcilersThatWriteAtOnceNeitherOverwriteEachOtherNorConflict(t *testing.T) {
	w := start(t)
	const rounds = 10
	var writers sync.WaitGroup
	for _, write := range []func(string) error{
		func(message string) error { return w.schedule("True", "Success", message) }, w.render,
		func(message string) error { return w.gather("Applying", message) }, w.aggregate,
	} {
		writers.Go(func() {
			for round := range rounds {
				if err := write(fmt.Sprint(round)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	w.Fleet.Want(binding, "{.status.conditions[*].message}", "9 9 9 9")
	w.Fleet.Want(binding, "{.status.schedulerObservedGeneration} {.status.aggregatedStatus[*].clusterName} {.status.retainedCopies[*].clusterName}", "1 east west")
	w.Fleet.WantRequests("update resourcebindings/status", 4*rounds)
}

func TestTheSchedulersOutdatedViewOfTheOtherPartsIsIgnored(t *testing.T) {
	w := start(t)
	w.must(w.gather("Applying", ""))
	w.must(w.Scheduling(t.Context(), w.binding, w.template, fixture.Fields[workv1alpha2.ResourceBindingStatus](`
aggregatedStatus: [{clusterName: outdated}], retainedCopies: [{clusterName: outdated}], conditions: [
  {type: FullyApplied, reason: Outdated}, {type: Rendered, reason: Outdated}, {type: Scheduled, reason: Success}, {type: EvictionPaused, reason: Outage}]`)))
	w.Fleet.Want(binding, conditions+"{.status.aggregatedStatus[*].clusterName} {.status.retainedCopies[*].clusterName}", "FullyApplied=Applying Scheduled=Success EvictionPaused=Outage east west")
}

func TestAPlanThatChangesNothingLeavesWhatAnOutsideSchedulerWrote(t *testing.T) {
	w := start(t)
	w.Fleet.PatchStatus(binding, "{schedulerObservedGeneration: 1, conditions: [{type: Scheduled, status: 'True', reason: Outside}]}")
	testclient.Eventually(t, "the cache has the status", func() bool {
		return len(w.Cache.Bindings.Get("default", "web-deployment").GetStatus().Conditions) > 0
	})
	w.must(w.Scheduling(t.Context(), w.binding, w.template, w.binding.GetStatus().DeepCopy()))
	w.Fleet.Want(binding, conditions+"{.status.schedulerObservedGeneration}", "Scheduled=Outside 1")
}

func TestEachReconcilerRemovesOnlyItsOwnConditions(t *testing.T) {
	w := start(t)
	w.must(w.Scheduling(t.Context(), w.binding, w.template, fixture.Fields[workv1alpha2.ResourceBindingStatus](
		"conditions: [{type: Scheduled, reason: Success}, {type: EvictionPaused, reason: Outage}, {type: MoveHeld, reason: Budget}]")))
	w.binding = w.Cache.Bindings.Get("default", "web-deployment") // The next plan starts from these conditions, and drops two.
	w.must(errors.Join(w.render(""), w.aggregate(""), w.gather("Applying", ""), w.schedule("True", "Success", "")))
	w.Fleet.Want(binding, "{.status.conditions[*].type}", "Scheduled Rendered StatusAggregated FullyApplied")
	w.must(w.Rendering(t.Context(), w.binding, w.template, nil, nil))
	w.Fleet.Want(binding, "{.status.conditions[*].type}", "Scheduled StatusAggregated FullyApplied")
	w.must(w.Aggregation(t.Context(), w.binding, w.template, nil))
	w.Fleet.Want(binding, "{.status.conditions[*].type}", "Scheduled FullyApplied")
}

func TestARepeatedReportIsWrittenAndRecordedOnce(t *testing.T) {
	w := start(t)
	for range 3 {
		w.must(errors.Join(w.schedule("False", "NoClusterFit", "a"), w.render("b"), w.gather("ApplyFailed", "c"), w.aggregate("d")))
	}
	w.Fleet.WantRequests("update resourcebindings/status", 4)
	w.wantEvents("NoClusterFit: a", "RenderFailed: b", "ApplyFailed: c", "AggregationFailed: d")
}

func TestOnlyNewBadNewsIsAnEvent(t *testing.T) {
	w := start(t)
	w.must(errors.Join(
		w.schedule("True", "Success", ""), w.schedule("False", "Unschedulable", "2 free"), w.schedule("False", "Unschedulable", "1 free"), w.schedule("False", "QuotaExceeded", "team"),
		w.gather("Applying", "east"), w.gather("ApplyFailed", "east"), w.gather("ApplyFailed", "west"),
	))
	w.wantEvents("Unschedulable: 2 free", "QuotaExceeded: team", "ApplyFailed: east", "ApplyFailed: west")
}

func TestAnEventIsRecordedOnlyForAStatusThatWasStored(t *testing.T) {
	w := start(t)
	answer := w.Fleet.Refuse("update resourcebindings/status", http.StatusInternalServerError)
	if w.render("b") == nil {
		t.Error("A refused write returned no error")
	}
	answer()
	w.must(w.render("b"))
	w.wantEvents("RenderFailed: b")
}

func TestANewBindingHasItsStatusAndItsEventWithOneWrite(t *testing.T) {
	w := start(t)
	w.Fleet.Delete(binding)
	w.binding = fixture.Fields[workv1alpha2.ResourceBinding](`metadata: {namespace: default, name: web-deployment},
status: {schedulerObservedGeneration: 1, conditions: [{type: Scheduled, status: "False", reason: NoClusterFit, message: a}]}`)
	w.must(w.Create(t.Context(), w.binding, w.template))
	w.must(w.schedule("False", "NoClusterFit", "a"))
	w.Fleet.WantRequests("update", 0)
	w.wantEvents("NoClusterFit: a")
}

func TestAReportAboutAnEarlierSpecConflicts(t *testing.T) {
	w := start(t)
	w.Fleet.Patch(binding, "spec: {replicas: 2}")
	w.Eventually("the cache has the edit", func() bool { return w.Cache.Bindings.Get("default", "web-deployment").GetGeneration() == 2 })
	if err := w.render(""); !apierrors.IsConflict(err) {
		t.Errorf("Got %v, want a conflict", err)
	}
	w.Fleet.Want(binding, conditions, "")
}

func TestAReportAboutADeletedBindingIsDropped(t *testing.T) {
	w := start(t)
	w.Fleet.Delete(binding)
	w.must(w.render("b"))
	w.wantEvents()
}
