package doctor

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// hostKinds compares the kinds of host objects that are on with those that the host serves, and those that have bindings.
type hostKinds struct {
	// unserved are on, and the host has no such resource. missing are off, and have bindings.
	unserved, missing []string
}

func compareHostKinds(ctx context.Context, host *discovery.DiscoveryClient, skein versioned.Interface, on features.HostKinds) (found hostKinds, err error) {
	if slices.Contains(on, "*") {
		return found, nil
	}
	apis, err := apicatalog.Discover(ctx, host)
	if err != nil {
		return found, err
	}
	for _, name := range on {
		resource := schema.ParseGroupResource(name)
		if apis.Knows(resource.Group) && !slices.ContainsFunc(apis.Preferred(), func(r apicatalog.Resource) bool { return r.GroupResource() == resource }) {
			found.unserved = append(found.unserved, name)
		}
	}
	bindings, err := listBindings(ctx, skein)
	missing := sets.New[string]()
	for _, b := range bindings {
		if resource, served := apis.Find(bindingmeta.KeyOf(b).GroupKind().WithVersion("")); served && bindingmeta.RecordOf(b).OnHost && !on.Has(resource.GroupResource()) {
			missing.Insert(resource.GroupResource().String())
		}
	}
	found.missing = sets.List(missing)
	return found, err
}

func listBindings(ctx context.Context, skein versioned.Interface) (all []workv1alpha2.Binding, _ error) {
	namespaced, err := skein.WorkV1alpha2().ResourceBindings(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	others, err := skein.WorkV1alpha2().ClusterResourceBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i := range namespaced.Items {
		all = append(all, &namespaced.Items[i])
	}
	for i := range others.Items {
		all = append(all, &others.Items[i])
	}
	return all, nil
}

func (o observations) hostObjects() Finding {
	const part, value = "host objects", "hostObjects.kinds in the chart's values"
	switch found, on := o.hostKinds.value, o.features.value.HostKinds; {
	case o.features.err != nil:
		return unread(part, o.features.err)
	case o.hostKinds.err != nil:
		return Finding{Warning, part, "not checked: " + o.hostKinds.err.Error(), "use an administrator's kubeconfig, or try again"}
	case len(found.missing) > 0:
		kinds := strings.Join(found.missing, ", ")
		return Finding{Trouble, part, "the copies of the host's " + kinds + " follow no edit, since Skein may not read those", "add " + kinds + " to " + value}
	case len(found.unserved) > 0:
		return Finding{Warning, part, "the host does not serve " + strings.Join(found.unserved, ", "), "name each as RESOURCE.GROUP, such as deployments.apps, in " + value}
	case len(on) == 0:
		return Finding{OK, part, "off; " + value + " turns them on", ""}
	default:
		return Finding{OK, part, "on for " + strings.Join(on, ", "), ""}
	}
}

func (o observations) pullMode() Finding {
	const part = "Pull mode"
	switch {
	case o.features.err != nil:
		return unread(part, o.features.err)
	case o.features.value.Pull:
		return Finding{OK, part, "on", ""}
	case o.clusters.err == nil && slices.ContainsFunc(o.clusters.value.Items, func(c clusterv1alpha1.Cluster) bool { return c.Spec.SyncMode == clusterv1alpha1.Pull }):
		return Finding{Trouble, part, "is off, and the fleet has Pull members", features.TurnOnPull}
	}
	return Finding{OK, part, "off; pull.enabled in the chart's values turns it on", ""}
}
