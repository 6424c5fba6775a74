//go:build browser

package dashboard

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/cli/explain"
	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/testing/browsertest"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// everything is a fleet with every state that the page shows.
func everything(t *testing.T) []metav1.Object {
	configMap := schema.GroupKind{Kind: "ConfigMap"}
	return append(slices.Concat(overviewtest.Sample(t), overviewtest.Waiting(t)),
		overview.TemplateOf(configMap, &metav1.ObjectMeta{Namespace: "shop", Name: "forgotten"}),
		overview.TemplateOf(configMap, &metav1.ObjectMeta{Namespace: "shop", Name: "stuck", DeletionTimestamp: &metav1.Time{}, Finalizers: []string{"example.com/keep"}}))
}

func TestTheOverviewGivesEachCauseAndItsCure(t *testing.T) {
	page := browsertest.Open(t, newStage(t, everything(t)...).address()+"#/overview?troubles=100")
	page.Shows(".headline", "7 clusters, 10 workloads: 12 troubles, 3 waiting for a person, 2 not known")
	page.Shows(".troubles", "Unclaimed shop/forgotten ConfigMap No policy has claimed it", "kubectl annotate configmap/forgotten -n shop",
		"Deleting shop/stuck ConfigMap It is deleted, and waits for the finalizer example.com/keep", "kubectl patch configmap/stuck -n shop",
		"Drifted + Unhealthy media/encoder", "image by kubectl-set; 1 of 3 replicas are ready; ImagePullBackOff in 2 pods")
	page.Shows(".waiting", "On hold default", "skein restore review", "skein rollout approve books -n billing --stage audit --revision 2",
		"Suspended media/codecs", "kubectl patch propagationpolicy.policy.karmada.io/codecs -n media")
	page.Shows(".unknown", "Joining lima", "Unknown media/cache Gadget oregon: Its health is not known")

	page.Follow(".troubles a[href$='/forgotten']")
	page.Shows(".single", "shop/forgotten Unclaimed", "kubectl annotate", "No cluster has a copy")
	page.Press("2")
	page.Shows("[role=row]", "media/encoder Deployment Drifted + Unhealthy")
	page.Click("[aria-label^='frankfurt: Drifted + Unhealthy, 3 replicas']")
	page.Shows(".members", "frankfurt 3 replicas Drifted + Unhealthy", "by kubectl-set", "ImagePullBackOff")
}

func TestClustersThatAreNotReadyCordonedOrUnreachableSaySo(t *testing.T) {
	s := newStage(t, everything(t)...)
	page := browsertest.Open(t, s.address())
	page.Shows(".troubles", "Not ready lagos Cluster Its API server cannot be reached To find the cause: skein doctor",
		"Not ready tokyo Cluster Its agent has stopped reporting (workloads there: 1)")
	page.Shows(".clusters", "Not ready lagos", "Cordoned dublin", "skein uncordon dublin")
	page.Follow(".clusters a[href$='cluster:tokyo']")
	page.Shows("[role=grid]", "tokyo Not ready", "shop/search StatefulSet Unreachable")
	page.Click("[aria-label='tokyo: Unreachable, 3 replicas, The cluster is not ready']")
	page.Shows(".members", "tokyo 3 replicas Unreachable The cluster is not ready")
	page.Go(s.URL + "/#/workloads?q=cluster:dublin")
	page.Shows("[role=columnheader]", "dublin Cordoned")
}

func TestARollbackKeepsEachResultAndLinksItsWorkloads(t *testing.T) {
	page := browsertest.Open(t, newStage(t, everything(t)...).address())
	page.Follow(".troubles a[href$='/media/player']")
	page.Shows(".rollout", "media/player RolloutPolicy revision 5 Rolled back", "Runs revision 4 (the last good one) in every cluster",
		"skein rollout undo player -n media", "skein rollout resume player -n media", "early 1 of 1 cluster Passed paris Passed",
		"broad 0 of 2 clusters Rolled back frankfurt Failed oregon Interrupted Approved by ada@example.com",
		"frankfurt: CrashLoopBackOff in 2 pods", "(last) 0 of 1 cluster Not reached")
	page.Until("document.querySelectorAll('.rollout').length === 1")
	page.Follow(".followers a")
	page.Shows(".single", "media/player Behind", "paris 2 replicas revision 4 Behind", "skein rollout undo player -n media")
	page.Until("!document.querySelector('.problem')")
	page.Follow(".follows a")
	page.Shows(".rollout", "media/player RolloutPolicy")
}

func TestThePageClaimsNothingBeyondWhatItHasRead(t *testing.T) {
	b := overviewtest.Deployment("shop", "web")
	overviewtest.Place(b, "frankfurt", 1)
	s := newStageOf(t, overview.Source{Namespaces: []string{"shop"}}, overviewtest.Sample(t)[0], b)
	page := browsertest.Open(t, s.address())
	page.Shows("main", "1 workload in namespace shop: no troubles", "Nothing needs attention in shop")
	page.Shows("footer", "Only shop")
	s.SetUnread([]string{"the Fleet: it may be on hold"})
	page.Shows("main", "nothing wrong in the part that could be read", "the Fleet: it may be on hold")
	page.Until("!document.querySelector('.calm')")
}

func TestASuspendedCommandIsNotLive(t *testing.T) {
	s := newStage(t, overviewtest.Sample(t)...)
	page := browsertest.Open(t, s.address())
	page.Shows("#connection", "Live")
	s.suspended.Lock()
	resume := sync.OnceFunc(s.suspended.Unlock)
	defer resume()
	page.Shows("#connection", "Disconnected")
	page.Shows("#alert", "the command is suspended")
	resume()
	page.Shows("#connection", "Live")
}

func TestAnOpenWorkloadFollowsWhatTheOverviewDoesNotShow(t *testing.T) {
	b := overviewtest.Deployment("shop", "web")
	overviewtest.Place(b, "paris", 1)
	s := newStage(t, b)
	page := browsertest.Open(t, s.address()+"#/workload?id=Deployment.apps/shop/web")
	page.Shows(".members", "override mirror")
	s.answer.Store(&answer{explanation: &explain.Explanation{
		Template: policyv1alpha1.TemplateReference{Kind: "Deployment", Namespace: "shop", Name: "web"},
		Clusters: []explain.Cluster{{Name: "paris", Chosen: true, MemberReplicas: new(int32(5)), Overrides: []render.Applied{{Name: "late"}}}},
	}})
	page.Shows(".members", "paris 1 replica keeps 5 of its own override late")
	s.answer.Store(&answer{err: fmt.Errorf("it is %w", explain.ErrNotFound)})
	page.Shows(".single", "shop/web Deleted")
	s.Delete(b)
	page.Shows("main", "No such workload")
}
