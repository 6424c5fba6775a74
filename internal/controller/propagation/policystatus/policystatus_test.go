package policystatus_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/controller/propagation/policystatus"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const (
	policy  = "propagationpolicies/configmap"
	summary = "{.status.claimed} {.status.claimedTemplates[*].name}; {.status.lost} {.status.lostTemplates[*].name} to {.status.lostTemplates[*].policy.name}"
)

func start(t *testing.T, objects string) *fakehub.Hub {
	t.Helper()
	t.Parallel()
	h := fakehub.New(t)
	h.Fleet.Apply(objects)
	h.Run(policystatus.New(h.Cache).Run)
	// The scheduler does this for every kind that a policy selects.
	h.Cache.Templates.Watch(schema.GroupKind{Kind: "ConfigMap"})
	return h
}

// claimed is a ConfigMap, and the binding by which a policy claims it.
func claimed(name, policy string) string {
	return manifest.ConfigMap(name, "") + manifest.Binding("v1", "ConfigMap",
		name+", annotations: {propagationpolicy.karmada.io/namespace: default, propagationpolicy.karmada.io/name: "+policy+"}", "")
}

func TestAPolicyListsWhatItClaimsAndWhatItHasLostAndToWhom(t *testing.T) {
	h := start(t, manifest.Propagate("v1", "ConfigMap", "")+claimed("a", "configmap")+claimed("b", "rival")+manifest.ConfigMap("unclaimed", ""))
	h.Fleet.Await(policy, summary, "1 a; 1 b to rival")
	h.Fleet.Want(policy, manifest.Condition("Matched", "message"), "Templates: 3 matched, 1 claimed, 1 lost to other policies")

	h.Fleet.Apply(claimed("a", "eager") + claimed("b", "configmap"))
	h.Fleet.Await(policy, summary, "1 b; 1 a to eager")
}

func TestAPolicySaysWhenNothingMatchesButNotBeforeItsKindIsListed(t *testing.T) {
	h := start(t, "")
	h.Fleet.Delay("watch secrets")
	h.Fleet.Apply(manifest.Propagate("v1", "Secret", "") + manifest.Propagate("v1", "ConfigMap", ""))
	h.Fleet.Await(policy, manifest.Condition("Matched", "reason"), "NoTemplateMatches")
	h.Fleet.Apply(manifest.ConfigMap("a", ""))
	h.Fleet.Await(policy, manifest.Condition("Matched", "status"), "True")
	h.Fleet.Want("propagationpolicies/secret", "{.status}", "")
}

func TestManyTemplatesAreAllCountedAndOnlyTheFirstAreListed(t *testing.T) {
	const count = policyv1alpha1.MaxListedTemplates + 1
	objects := manifest.Propagate("v1", "ConfigMap", "")
	for i := range count {
		objects += claimed(fmt.Sprintf("c%03d", i), "configmap")
	}
	h := start(t, objects)
	h.Fleet.Await(policy, "{.status.claimed} {.status.claimedTemplates[-1].name}", fmt.Sprintf("%d c%03d", count, count-2))
}

func TestAPolicyIsNotReadyWhileATemplateAwaitsItsClaimAndSaysNothingWithoutAny(t *testing.T) {
	h := start(t, manifest.Propagate("v1", "ConfigMap", "")+claimed("lost", "rival"))
	h.Fleet.Await(policy, "{.status.lost} {.status.conditions[*].type}", "1 Matched")
	h.Fleet.Apply(manifest.ConfigMap("new", ""))
	h.Fleet.Await(policy, manifest.Condition("Ready", "status")+" "+manifest.Condition("Ready", "message"), "False ConfigMap default/new: it is not claimed yet")
}
