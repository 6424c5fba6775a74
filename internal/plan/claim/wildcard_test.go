package claim

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/testing/fixture"
	"github.com/skein-dev/skein/internal/testing/helmtest"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const (
	every       = `apiVersion: "*", kind: "*"`
	roleKind    = "rbac.authorization.k8s.io/v1, kind: Role"
	clusterRole = "rbac.authorization.k8s.io/v1, kind: ClusterRole"
)

func objectOf(kind, metadata string) *unstructured.Unstructured {
	return fixture.Parse[unstructured.Unstructured]("{apiVersion: " + kind + ", metadata: {" + metadata + "}}")
}

func TestWildcardsReleasesAndExclusions(t *testing.T) {
	web := func(metadata string) *unstructured.Unstructured {
		return objectOf("apps/v1, kind: Deployment", "name: web, namespace: shop, "+metadata)
	}
	labelled, released := web("labels: {app: web}"), web(helmtest.Of("shop", "store"))
	for name, c := range map[string]struct {
		selector string
		obj      *unstructured.Unstructured
		want     Closeness
	}{
		"every kind":                     {every, labelled, ByWildcard},
		"a custom kind":                  {every, objectOf("x.example/v1, kind: Gadget", "name: g"), ByWildcard},
		"one group":                      {`apiVersion: apps/v9, kind: "*"`, labelled, ByWildcard},
		"another group":                  {`apiVersion: v1, kind: "*"`, labelled, NoMatch},
		"a kind in any group":            {`apiVersion: "*", kind: Deployment`, labelled, ByWildcard},
		"labels":                         {every + ", labelSelector: {matchLabels: {app: web}}", labelled, ByWildcardAndLabels},
		"other labels":                   {every + ", labelSelector: {matchLabels: {app: db}}", labelled, NoMatch},
		"a name":                         {every + ", name: web", labelled, ByWildcardAndName},
		"one that is being deleted":      {every, web(`deletionTimestamp: "2026-01-01T00:00:00Z"`), ByWildcard},
		"a host object":                  {every, web(`onHost: "true"`), NoMatch},
		"a host object, by kind":         {"apiVersion: apps/v1, kind: Deployment, hostObjects: true", web(`onHost: "true"`), ByKind},
		"one that is to stay unplaced":   {every, web("annotations: {" + fleetv1alpha1.UnplacedAnnotation + `: "true"}`), NoMatch},
		"a policy":                       {every, objectOf("policy.karmada.io/v1alpha1, kind: OverridePolicy", "name: p, namespace: shop"), NoMatch},
		"a namespace":                    {every, objectOf("v1, kind: Namespace", "name: shop"), NoMatch},
		"an Event":                       {every, objectOf("v1, kind: Event", "name: e, namespace: shop"), NoMatch},
		"a Lease":                        {every, objectOf("coordination.k8s.io/v1, kind: Lease", "name: l, namespace: shop"), NoMatch},
		"Helm's record":                  {every, objectOf("v1, kind: Secret", "name: sh.helm.release.v1.a.v1, namespace: shop, labels: {owner: helm}"), NoMatch},
		"an excluded kind":               {every + ", exclude: [{kind: Secret}, {kind: Deployment}]", labelled, NoMatch},
		"an excluded group":              {every + ", exclude: [{apiVersion: apps/v1}]", labelled, NoMatch},
		"excluded labels":                {"apiVersion: apps/v1, kind: Deployment, exclude: [{labelSelector: {matchLabels: {app: web}}}]", labelled, NoMatch},
		"an excluded namespace":          {every + ", exclude: [{namespace: shop}]", labelled, NoMatch},
		"an exclusion that half fits":    {every + ", exclude: [{kind: Deployment, name: db}]", labelled, ByWildcard},
		"a release":                      {"helmRelease: store", released, ByWildcardAndRelease},
		"a kind of a release":            {"helmRelease: store, apiVersion: apps/v1, kind: Deployment", released, ByRelease},
		"a release and other labels":     {"helmRelease: store, labelSelector: {matchLabels: {app: web}}", released, NoMatch},
		"another release":                {"helmRelease: other", released, NoMatch},
		"a release on the host":          {"helmRelease: store, apiVersion: apps/v1, kind: Deployment", web(`onHost: "true", ` + helmtest.Of("shop", "store")), NoMatch},
		"a hook":                         {"helmRelease: store", web("hookOf: shop/old shop/store"), ByWildcardAndRelease},
		"a release's ClusterRole":        {"helmRelease: store, namespace: shop", objectOf(clusterRole, "name: r, "+helmtest.Of("shop", "store")), ByWildcardAndRelease},
		"its namesake's ClusterRole":     {"helmRelease: store, namespace: shop", objectOf(clusterRole, "name: r, "+helmtest.Of("other", "store")), NoMatch},
		"a cluster-scoped hook":          {"helmRelease: store, namespace: shop", objectOf(clusterRole, "name: r, hookOf: shop/store"), ByWildcardAndRelease},
		"one that any tenant could list": {"helmRelease: store", objectOf(clusterRole, "name: r, hookOf: shop/store"), NoMatch},
	} {
		p := fixture.Fields[policyv1alpha1.ClusterPropagationPolicy]("metadata: {name: p}, spec: {resourceSelectors: [{" + c.selector + "}]}")
		indexed := NoMatch
		for _, candidate := range NewIndex(p).Matching(c.obj) {
			indexed = candidate.Closeness
		}
		if got := Match(SelectorsOf(p), c.obj); got != c.want || indexed != c.want {
			t.Errorf("%s: selected by %s, and in the index by %s, want by %s", name, got, indexed, c.want)
		}
	}
}

func TestANamespacedWildcardTakesOnlyWhatItsAuthorCouldHaveNamed(t *testing.T) {
	role := objectOf(roleKind, "name: r, namespace: shop, "+helmtest.Of("shop", "store"))
	for name, c := range map[string]struct {
		selector, allowed string
		obj               *unstructured.Unstructured
		want              bool
	}{
		"with no record":        {every, "", role, false},
		"with another kind's":   {every, "LimitRange,RoleBinding.rbac.authorization.k8s.io", role, false},
		"with the kind's":       {every, "LimitRange,Role.rbac.authorization.k8s.io", role, true},
		"by release":            {"helmRelease: store", "", role, false},
		"in any group":          {`apiVersion: "*", kind: Role`, "", role, false},
		"named":                 {"apiVersion: " + roleKind, "", role, true},
		"a cluster-scoped kind": {"helmRelease: store, namespace: shop", "", objectOf(clusterRole, "name: r, "+helmtest.Of("shop", "store")), false},
	} {
		p := fixture.Fields[policyv1alpha1.PropagationPolicy]("metadata: {name: p, namespace: shop}, spec: {resourceSelectors: [{" + c.selector + "}]}")
		p.Annotations = map[string]string{fleetv1alpha1.MaySelectAnnotation: c.allowed}
		if got := len(NewIndex(p).Matching(c.obj)) > 0; got != c.want {
			t.Errorf("%s: matched is %t, want %t", name, got, c.want)
		}
	}
}

func TestANamedKindOutranksAWildcard(t *testing.T) {
	parse := func(name, selector string) policyv1alpha1.Propagator {
		return fixture.Fields[policyv1alpha1.ClusterPropagationPolicy]("metadata: {name: " + name + "}, spec: {resourceSelectors: [{" + selector + "}]}")
	}
	index := NewIndex(parse("a", every+", name: web"), parse("b", "apiVersion: apps/v1, kind: Deployment"))
	if d := index.Decide(deployment("shop", "web", nil), policyv1alpha1.PolicyReference{}, false); d.Owner.GetName() != "b" {
		t.Errorf("%s won: %s", d.Owner.GetName(), d.Why)
	}
}
