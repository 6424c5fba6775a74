package admit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/skein-dev/skein/internal/model/agent"
	"github.com/skein-dev/skein/internal/model/workmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// confineAgents limits an agent to reporting on its own cluster, whatever RBAC lets it do.
type confineAgents struct {
	*admission.Handler
}

// Admit keeps the fields of a Work's spec that an agent of the last release does not know, and so omits when it removes its finalizer.
// Validate would otherwise refuse that, and the Work would stay until the agent is upgraded.
func (confineAgents) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	old, _ := a.GetOldObject().(*workv1alpha1.Work)
	updated, _ := a.GetObject().(*workv1alpha1.Work)
	if _, isAgent := agent.ClusterOf(a.GetUserInfo().GetName()); isAgent && old != nil && updated != nil && !workmeta.IsReport(old) {
		updated.Spec.Removal, updated.Spec.CreateOnlyFields, updated.Spec.OnImmutableChange = old.Spec.Removal, old.Spec.CreateOnlyFields, old.Spec.OnImmutableChange
	}
	return nil
}

func (confineAgents) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	cluster, isAgent := agent.ClusterOf(a.GetUserInfo().GetName())
	if !isAgent {
		return nil
	}
	err := fmt.Errorf("this agent may write only to the Cluster %s and its Works", cluster)
	switch a.GetResource().GroupResource() {
	case clusterv1alpha1.Resource("clusters"):
		updated, isCluster := a.GetObject().(*clusterv1alpha1.Cluster)
		if a.GetOperation() == admission.Update && isCluster && updated.Name == cluster {
			err = agentsCluster(a.GetOldObject().(*clusterv1alpha1.Cluster), updated)
		}
	case workv1alpha1.Resource("works"):
		if a.GetNamespace() == clusterv1alpha1.ExecutionNamespace(cluster) {
			old, _ := a.GetOldObject().(*workv1alpha1.Work)
			updated, _ := a.GetObject().(*workv1alpha1.Work)
			err = agentsWork(old, updated)
		}
	}
	if err != nil {
		return admission.NewForbidden(a, err)
	}
	return nil
}

// agentsCluster lets an agent change nothing by which an administrator chooses clusters.
func agentsCluster(old, updated *clusterv1alpha1.Cluster) error {
	before, after := old.ObjectMeta, updated.ObjectMeta
	before.Labels, after.Labels = withoutFacts(before.Labels), withoutFacts(after.Labels)
	switch {
	case !equality.Semantic.DeepEqual(old.Spec, updated.Spec):
		return errors.New("an agent may not change spec: ask an administrator of the fleet")
	case !sameMetadata(before, after):
		return errors.New("of metadata, an agent may change only the labels under " + agent.FactPrefix)
	case !slices.Equal(old.Status.RemedyActions, updated.Status.RemedyActions):
		return errors.New("status.remedyActions is the hub's to set")
	}
	return nil
}

// agentsWork judges a create, in which old is nil, an update, or a delete, in which updated is nil.
func agentsWork(old, updated *workv1alpha1.Work) error {
	switch {
	case updated != nil && workmeta.IsReport(updated):
		// The hub acts on other metadata, which could tie the report to a template or keep it from being deleted.
		if len(withoutFacts(updated.Labels))+len(withoutFacts(updated.Annotations))+len(updated.Finalizers)+len(updated.OwnerReferences) > 0 {
			return errors.New("a report has no finalizer or owner, and only labels and annotations under " + agent.FactPrefix)
		}
	case old != nil && workmeta.IsReport(old):
	case old == nil || updated == nil:
		return errors.New("an agent may create and delete only reports, whose names end in " + workmeta.ReportSuffix)
	default:
		before, after := old.ObjectMeta, updated.ObjectMeta
		before.Finalizers, after.Finalizers = othersFinalizers(old), othersFinalizers(updated)
		if !sameMetadata(before, after) || !equality.Semantic.DeepEqual(old.Spec, updated.Spec) {
			return errors.New("of the hub's Works, an agent may change only the status and the finalizer " + workmeta.Finalizer)
		}
	}
	return nil
}

func withoutFacts(all map[string]string) map[string]string {
	all = maps.Clone(all)
	maps.DeleteFunc(all, func(key, _ string) bool { return strings.HasPrefix(key, agent.FactPrefix) })
	return all
}

func othersFinalizers(work *workv1alpha1.Work) []string {
	return slices.DeleteFunc(slices.Clone(work.Finalizers), func(finalizer string) bool { return finalizer == workmeta.Finalizer })
}

func sameMetadata(a, b metav1.ObjectMeta) bool {
	a.ManagedFields, b.ManagedFields = nil, nil
	return equality.Semantic.DeepEqual(a, b)
}
