package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/servingcert"
)

// oldestHost is the first Kubernetes to serve the admission policies that Skein's server reads. Chart.yaml says it too.
var oldestHost = version.MajorMinor(1, 30)

// hostState is what was found in the host, before anything is written.
type hostState struct {
	version    string
	aggregates bool
	// crds are the names of its CustomResourceDefinitions.
	crds      []string
	services  []apiregistrationv1.APIService
	installed []*unstructured.Unstructured
	// record contains the values of the last installation, if any.
	record string
}

func (h *Host) inspect(ctx context.Context) (s hostState, err error) {
	info, err := h.client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return s, fmt.Errorf("cannot use the host at %s: %w", h.address, hubconfig.Cause(err))
	}
	s.version = info.GitVersion

	authentication, err1 := h.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	record, err2 := h.client.CoreV1().ConfigMaps(namespace).Get(ctx, recordName, metav1.GetOptions{})
	services, err3 := h.services.List(ctx, metav1.ListOptions{})
	crds, err4 := h.metadata.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}).
		List(ctx, metav1.ListOptions{})
	if err := cmp.Or(client.IgnoreNotFound(err1), client.IgnoreNotFound(err2), err3, err4); apierrors.IsForbidden(err) {
		return s, fmt.Errorf("an administrator's credentials are needed for the host at %s: %w", h.address, err)
	} else if err != nil {
		return s, fmt.Errorf("cannot check the host at %s: %w", h.address, err)
	}
	s.aggregates, s.record, s.services = authentication.Data["requestheader-client-ca-file"] != "", record.Data[recordKey], services.Items
	for _, crd := range crds.Items {
		s.crds = append(s.crds, crd.Name)
	}
	s.installed, err = h.installed(ctx)
	return s, err
}

// check returns every reason not to apply the objects, each with its cure.
func (s hostState) check(objects []*unstructured.Unstructured) error {
	var errs []error
	if found, err := version.ParseGeneric(s.version); err != nil || !found.AtLeast(oldestHost) {
		errs = append(errs, fmt.Errorf("the host runs Kubernetes %s: upgrade it to %s or later", s.version, oldestHost))
	}
	if !s.aggregates {
		errs = append(errs, errors.New("the host has no aggregation layer: start its kube-apiserver with the --requestheader and --proxy-client flags"))
	}
	if rivals := s.rivals(objects); len(rivals) > 0 {
		errs = append(errs, fmt.Errorf("the host already serves Skein's API groups, as Karmada does, by %s: install Skein in another cluster, or remove them",
			strings.Join(rivals, ", ")))
	}
	if release := helmRelease(s.installed); release != "" {
		errs = append(errs, fmt.Errorf("this installation is Helm's: upgrade it with `helm upgrade %s CHART`", release))
	}
	return errors.Join(append(errs, s.checkStore(objects))...)
}

// rivals names whatever else serves one of the chart's groups.
func (s hostState) rivals(objects []*unstructured.Unstructured) []string {
	groups := sets.New[string]()
	for _, name := range apiServiceNames(objects) {
		groups.Insert(groupIn(name))
	}
	var rivals []string
	for _, crd := range s.crds {
		if groups.Has(groupIn(crd)) {
			rivals = append(rivals, "CRD "+crd)
		}
	}
	for _, service := range s.services {
		// An APIService without a service is generated for CRDs, and is deleted with them.
		if groups.Has(service.Spec.Group) && service.Spec.Service != nil && !servingcert.IsSkeins(&service) {
			rivals = append(rivals, "APIService "+service.Name)
		}
	}
	return rivals
}

// groupIn returns the API group in the name of a CRD or of an APIService.
func groupIn(name string) string {
	_, group, _ := strings.Cut(name, ".")
	return group
}

func (s hostState) checkStore(objects []*unstructured.Unstructured) error {
	if s.record == "" {
		return nil
	}
	record := objects[slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() == recordName })]
	values, _, err1 := unstructured.NestedString(record.Object, "data", recordKey)
	before, err2 := storeOf(s.record)
	after, err3 := storeOf(values)
	if err := errors.Join(err1, err2, err3); err != nil {
		return fmt.Errorf("cannot tell from the ConfigMap %s/%s where the fleet's data is: %w", namespace, recordName, err)
	}
	if !before.same(after) {
		return fmt.Errorf("etcd.servers: the fleet's data is in %s, and these values would start Skein on %s; "+
			"once the data is moved, run `kubectl -n %s delete configmap %s` and this again", before, after, namespace, recordName)
	}
	return nil
}
