// Package multiclusteringress stores MultiClusterIngresses.
// It reads no other object.
package multiclusteringress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	networkingvalidation "github.com/skein-dev/skein/internal/validation/networking"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	"github.com/skein-dev/skein/pkg/registry/store"
)

type (
	ingress = *networkingv1alpha1.MultiClusterIngress
	status  = networkingv1alpha1.MultiClusterIngressStatus
)

var rules = store.Rules[ingress, networkingv1.IngressSpec, status]{
	Spec:           func(i ingress) *networkingv1.IngressSpec { return &i.Spec },
	Status:         func(i ingress) *status { return &i.Status },
	Validate:       networkingvalidation.ValidateIngress,
	ValidateStatus: networkingvalidation.ValidateIngressStatus,
	Columns: []store.Column[ingress]{
		store.Text("Class", "The class of the controller that is to serve it.", func(i ingress) string { return ptr.Deref(i.Spec.IngressClassName, store.Empty) }),
		store.Text("Hosts", "The hosts of its rules. A star stands for any.", hosts),
		store.Text("Address", "The addresses of its load balancer.", addresses),
		store.Age[ingress](),
	},
}

func hosts(i ingress) string {
	const most = 3
	var all []string
	for _, rule := range i.Spec.Rules {
		if host := cmp.Or(rule.Host, "*"); !slices.Contains(all, host) {
			all = append(all, host)
		}
	}
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("+%d", len(all)-most))
	}
	return cmp.Or(strings.Join(all, ","), "*")
}

func addresses(i ingress) string {
	var all []string
	for _, point := range i.Status.LoadBalancer.Ingress {
		all = append(all, cmp.Or(point.IP, point.Hostname))
	}
	return cmp.Or(strings.Join(all, ","), store.Empty)
}

// NewStorage returns the storage of MultiClusterIngresses, by path.
func NewStorage(scheme *runtime.Scheme, getter generic.RESTOptionsGetter) (map[string]rest.Storage, error) {
	resource, err := store.New(scheme, getter,
		&networkingv1alpha1.MultiClusterIngress{}, &networkingv1alpha1.MultiClusterIngressList{}, store.Names{
			Plural:     networkingv1alpha1.Resource("multiclusteringresses"),
			Singular:   "multiclusteringress",
			Short:      []string{"mci"},
			Categories: []string{store.Category},
			Namespaced: true,
		}, rules)
	if err != nil {
		return nil, err
	}
	return store.Paths(resource), nil
}
