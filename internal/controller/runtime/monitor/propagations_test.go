package monitor

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var web = template.NewKey("apps/v1", "Deployment", "shop", "web")

// caches hold one template's binding and Works.
type caches struct {
	revision string
	binding  workv1alpha2.Binding
	works    map[string]*workv1alpha1.Work
}

func (c *caches) scheduled(template.Key) workv1alpha2.Binding {
	if c.binding == nil || bindingmeta.RecordOf(c.binding).Revision != c.revision {
		return nil
	}
	return c.binding
}

func (c *caches) WorksOf(template.Key) []*workv1alpha1.Work {
	return slices.Collect(maps.Values(c.works))
}

func (c *caches) bind(revision string, clusters []string) {
	b := &workv1alpha2.ResourceBinding{}
	b.Annotations = map[string]string{bindingmeta.RevisionAnnotation: revision, policyv1alpha1.PropagationPolicyNameAnnotation: "web"}
	for _, name := range clusters {
		b.Spec.Clusters = append(b.Spec.Clusters, workv1alpha2.TargetCluster{Name: name})
	}
	c.binding = b
}

func (c *caches) store(state workState, revision, cluster string) *workv1alpha1.Work {
	work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{
		Namespace: clusterv1alpha1.ExecutionNamespace(cluster), Generation: 2,
		Annotations: map[string]string{"fleet.skein.dev/template-key": web.String(), bindingmeta.RevisionAnnotation: revision},
	}}
	condition := metav1.Condition{Type: workv1alpha1.ConditionApplied, Status: metav1.ConditionTrue, ObservedGeneration: 2}
	switch state {
	case pending:
		condition.ObservedGeneration = 1
	case "held":
		work.Annotations["fleet.skein.dev/held"] = "true"
	case failed:
		condition.Status = metav1.ConditionFalse
	}
	work.Spec.SuspendDispatching, work.Status.Conditions = state == suspended, []metav1.Condition{condition}
	c.works[cluster] = work
	return work
}

func TestAChangeIsTimedToItsLastMember(t *testing.T) {
	// Each step takes a second.
	for name, test := range map[string]struct {
		steps   string
		timed   []float64
		pending int
	}{
		"and not to its first":             {"edit r1, bind r1 a b, applied r1 a, pending r1 b, applied r1 b", []float64{4}, 0},
		"once":                             {"edit r1, bind r1 a, applied r1 a, applied r1 a, bind r1 a", []float64{2}, 0},
		"through a failure":                {"edit r1, bind r1 a, failed r1 a, applied r1 a", []float64{3}, 0},
		"through a rollout's stages":       {"edit r1, bind r1 a, held r1 a, applied r1 a", []float64{3}, 0},
		"whichever cache is first":         {"edit r1, applied r1 a, bind r1 a", []float64{2}, 0},
		"or to the members that replace":   {"edit r1, bind r1 a b, applied r1 a, bind r1 a c, applied r1 c", []float64{4}, 0},
		"from a change that it overtook":   {"edit r1, bind r1 a, edit r2, applied r1 a, bind r2 a, applied r2 a", []float64{5}, 0},
		"and is pending until then":        {"applied r0 b, edit r1, bind r1 a b, applied r1 a, applied r0 b", nil, 1},
		"but not if made before a restart": {"bind r1 a, pending r1 a, applied r1 a", nil, 0},
		"nor if nothing travels":           {"bind r1 a, applied r1 a, edit r1", nil, 0},
		"nor if it goes nowhere":           {"edit r1, bind r1", nil, 0},
		"nor if it is suspended":           {"edit r1, bind r1 a, suspended r1 a, applied r1 a", nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var timed []float64
			hub, clock := &caches{works: map[string]*workv1alpha1.Work{}}, clocktesting.NewFakeClock(time.Unix(0, 0))
			j := &propagations{scheduled: hub.scheduled, works: hub.WorksOf, clock: clock, open: map[template.Key]*pendingChange{}, observe: func(seconds float64) { timed = append(timed, seconds) }}
			for step := range strings.SplitSeq(test.steps, ", ") {
				clock.Step(time.Second)
				switch words := strings.Fields(step); words[0] {
				case "edit":
					hub.revision = words[1]
					j.edited(web, words[1])
				case "bind":
					hub.bind(words[1], words[2:])
					j.bindingChanged(web)
				default:
					work := hub.store(workState(words[0]), words[1], words[2])
					j.workChanged(work, stateOf(work))
				}
			}
			if !slices.Equal(timed, test.timed) || j.count() != test.pending {
				t.Errorf("timed %v with %d pending, want %v with %d", timed, j.count(), test.timed, test.pending)
			}
		})
	}
}
