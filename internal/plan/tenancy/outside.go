package tenancy

import (
	"slices"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Outside returns what a binding's status says of a copy that is, or is placed, in a cluster that its namespace may not use. It
// returns "" for any other cluster.
func Outside(b workv1alpha2.Binding, cluster string) string {
	for _, c := range b.GetStatus().WithheldCopies {
		if c.ClusterName == cluster && c.Reason == workv1alpha2.AppliedReasonOutsideTenant {
			return c.Message
		}
	}
	return ""
}

// Advice returns what a person can do about a binding's copies that are Outside, or nil if it has none.
func Advice(b workv1alpha2.Binding) (actions []advice.Action) {
	for _, retained := range b.GetStatus().RetainedCopies {
		// A namespace goes by itself once it is empty.
		if Outside(b, retained.ClusterName) != "" && bindingmeta.KeyOf(b).GroupKind() != template.NamespaceKind {
			actions = append(actions, advice.ForLeftover(retained.ClusterName, bindingmeta.KeyOf(b)))
		}
	}
	if slices.ContainsFunc(bindingmeta.Targets(b), func(t bindingmeta.Target) bool { return !t.Leaving && Outside(b, t.Cluster) != "" }) {
		actions = append(actions, advice.Action{
			Purpose: "To move it, give it a policy that matches a cluster of its Tenant. The Tenants and their clusters are listed by", Command: "skein tenant list",
		})
	}
	return actions
}
