package helmwait

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const byTemplate = "template"

// deliveries knows how far the templates of one namespace, or the cluster-scoped ones, have come.
type deliveries struct {
	objects  dynamic.Interface
	bindings *informer.Informer[workv1alpha2.Binding]
	// policies are all that could claim one of them.
	policies []*informer.Informer[policyv1alpha1.Propagator]
}

func watchDeliveries(ctx context.Context, objects dynamic.Interface, skein versioned.Interface, namespace string) *deliveries {
	all, work, policy := metav1.ListOptions{}, skein.WorkV1alpha2(), skein.PolicyV1alpha1()
	bindings := informer.From(work.ClusterResourceBindings(), &workv1alpha2.ClusterResourceBinding{}, all)
	policies := []informer.Feed{informer.From(policy.ClusterPropagationPolicies(), &policyv1alpha1.ClusterPropagationPolicy{}, all)}
	if namespace != metav1.NamespaceNone {
		bindings = informer.From(work.ResourceBindings(namespace), &workv1alpha2.ResourceBinding{}, all)
		policies = append(policies, informer.From(policy.PropagationPolicies(namespace), &policyv1alpha1.PropagationPolicy{}, all))
	}
	d := &deliveries{objects: objects, bindings: informer.New[workv1alpha2.Binding](bindings)}
	d.bindings.Index(byTemplate, func(b workv1alpha2.Binding) []string { return []string{bindingmeta.KeyOf(b).String()} })
	go d.bindings.Run(ctx)
	for _, feed := range policies {
		cache := informer.New[policyv1alpha1.Propagator](feed)
		d.policies = append(d.policies, cache)
		go cache.Run(ctx)
	}
	return d
}

// A goal returns "" if a binding shows that a revision of its template has come far enough.
type goal func(b workv1alpha2.Binding, revision string) string

// whyNot returns "" if a template, as it is now, has reached a goal in every cluster that is to get it. That is also so if nothing sends
// it anywhere.
func (d *deliveries) whyNot(ctx context.Context, reached goal, resource schema.GroupVersionResource, obj *unstructured.Unstructured) (string, error) {
	err := d.bindings.AwaitSync(ctx)
	for _, cache := range d.policies {
		err = errors.Join(err, cache.AwaitSync(ctx))
	}
	if err != nil {
		return "", err
	}
	bindings := d.bindings.ByIndex(byTemplate, template.KeyOf(obj).String())
	if i := slices.IndexFunc(bindings, followsEdits); i >= 0 {
		revision, err := d.revisionFor(ctx, bindings[i], resource, obj)
		if err != nil || hasFollowed(bindings[i], revision) {
			return "", err
		}
		return reached(bindings[i], revision), nil
	}
	if d.selected(obj) {
		return "its policy has yet to claim it", nil
	}
	return "", nil
}

// followsEdits reports whether a binding's template is claimed, or goes along with a workload. A CRD that only goes along is not
// waited for, since a member may have its own.
func followsEdits(b workv1alpha2.Binding) bool {
	return bindingmeta.RecordOf(b).Claimed() || len(b.GetSpec().RequiredBy) > 0 && bindingmeta.KeyOf(b).GroupKind() != template.CRDKind
}

func (d *deliveries) selected(obj *unstructured.Unstructured) bool {
	var policies []policyv1alpha1.Propagator
	for _, cache := range d.policies {
		policies = append(policies, cache.List(metav1.NamespaceAll)...)
	}
	return !template.IsSystem(template.KeyOf(obj)) && claim.NewIndex(policies...).Decide(obj, policyv1alpha1.PolicyReference{}, false).Owner != nil
}

// revisionFor returns a template's revision in the version that its binding propagates, which need not be the one that Helm reads.
func (d *deliveries) revisionFor(ctx context.Context, b workv1alpha2.Binding, resource schema.GroupVersionResource, obj *unstructured.Unstructured) (string, error) {
	if bound := b.GetSpec().Resource.APIVersion; template.AsWritten(obj).GetAPIVersion() != bound {
		resource.Version = schema.FromAPIVersionAndKind(bound, "").Version
		var err error
		if obj, err = d.objects.Resource(resource).Namespace(obj.GetNamespace()).Get(ctx, obj.GetName(), metav1.GetOptions{}); err != nil {
			return "", err
		}
	}
	return render.Revision(template.AsWritten(obj)), nil
}

// hasFollowed reports whether a template only goes along with workloads, and has arrived. No more is asked of it.
// It disregards frozen copies, which no edit will reach.
func hasFollowed(b workv1alpha2.Binding, revision string) bool {
	awaited := func(item workv1alpha2.AggregatedStatusItem) bool {
		return !item.Applied && item.AppliedReason != workv1alpha2.AppliedReasonFrozen
	}
	status := b.GetStatus()
	return !bindingmeta.RecordOf(b).Claimed() && status.TemplateRevision == revision && !slices.ContainsFunc(status.AggregatedStatus, awaited)
}
