// Package tenant onboards a team, lists Tenants, and deletes one. In the fleet it writes Tenants, and creates namespaces and quotas.
// On the host it writes only the bindings that have its label.
package tenant

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/model/template"
	policyvalidation "github.com/skein-dev/skein/internal/validation/policy"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const (
	// label marks the host's bindings that Create made, and has their Tenant's name.
	label        = fleetv1alpha1.GroupName + "/tenant"
	accessRole   = "skein-user"
	fieldManager = "skein-tenant"
)

// Roles are the values of Onboarding.Role.
var Roles = []string{"view", "edit", "admin"}

// Onboarding is all that a team is given.
type Onboarding struct {
	Name       string
	Namespaces []string
	Clusters   *policyv1alpha1.ClusterAffinity
	// Groups get Role in each namespace. That is Skein's own role of the name, which gives nothing on the host.
	Groups []string
	Role   string
	// Quota, unless it is empty, limits each namespace across the fleet.
	Quota corev1.ResourceList
}

// ParseClusters reads a label selector such as env=staging, or names separated by commas. A bare word is a name, as in the other
// commands, and not a test for a label's key.
func ParseClusters(text string) (*policyv1alpha1.ClusterAffinity, error) {
	const cure = "give a label selector such as env=staging, or names such as paris,lisbon"
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("--clusters is needed: " + cure)
	}
	if !strings.ContainsAny(text, "=!()") {
		names := strings.Split(strings.ReplaceAll(text, ", ", ","), ",")
		if i := slices.IndexFunc(names, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }); i >= 0 {
			return nil, fmt.Errorf("--clusters: %q cannot name a cluster: %s", names[i], cure)
		}
		return &policyv1alpha1.ClusterAffinity{ClusterNames: names}, nil
	}
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, fmt.Errorf("--clusters: %w: %s", err, cure)
	}
	selector := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator, known := operators[r.Operator()]
		_, repeated := selector.MatchLabels[r.Key()]
		switch values := r.Values().List(); {
		case !known:
			return nil, fmt.Errorf("--clusters: %s cannot be used: %s", &r, cure)
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !repeated:
			metav1.AddLabelToSelector(selector, r.Key(), values[0])
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: values})
		}
	}
	return &policyv1alpha1.ClusterAffinity{LabelSelector: selector}, nil
}

// operators has more than metav1.ParseToLabelSelector does, which refuses !=.
var operators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// ParseQuota reads the amounts of a quota, by resource.
func ParseQuota(amounts map[string]string) (corev1.ResourceList, error) {
	quota := corev1.ResourceList{}
	for name, text := range amounts {
		amount, err := resource.ParseQuantity(text)
		if err != nil {
			return nil, fmt.Errorf("--quota: %s=%s is no amount: write it as cpu=20,memory=64Gi", name, text)
		}
		quota[corev1.ResourceName(name)] = amount
	}
	return quota, nil
}

// Validate finds what would leave a team half onboarded.
func (o Onboarding) Validate() error {
	switch {
	case len(validation.IsDNS1123Label(o.Name)) > 0:
		return fmt.Errorf("%q cannot name a Tenant: use at most 63 lower-case letters, digits and inner hyphens", o.Name)
	case len(o.Namespaces) == 0:
		return errors.New("--namespace is needed: name the team's namespaces, separated by commas")
	case !slices.Contains(Roles, o.Role):
		return fmt.Errorf("--role takes %s, not %q", strings.Join(Roles, ", "), o.Role)
	case slices.Contains(o.Groups, ""):
		return errors.New("--group is empty: give a group that the host's authentication knows")
	}
	for _, name := range o.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--namespace: %q cannot name a namespace: use at most 63 lower-case letters, digits and inner hyphens", name)
		}
		if template.IsSystem(template.Key{Namespace: name}) || strings.HasPrefix(name, "kube-") {
			return fmt.Errorf("--namespace: %s belongs to Kubernetes or to Skein: give the team one of its own", name)
		}
	}
	for _, quota := range o.quotas() {
		if errs := policyvalidation.ValidateQuota(quota); len(errs) > 0 {
			return fmt.Errorf("--quota: %w", errs.ToAggregate())
		}
	}
	return nil
}

func typeOf(version schema.GroupVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: version.String(), Kind: kind}
}

func (o Onboarding) tenant() *fleetv1alpha1.Tenant {
	return &fleetv1alpha1.Tenant{
		TypeMeta: typeOf(fleetv1alpha1.SchemeGroupVersion, "Tenant"), ObjectMeta: metav1.ObjectMeta{Name: o.Name},
		Spec: fleetv1alpha1.TenantSpec{Namespaces: sets.List(sets.New(o.Namespaces...)), Clusters: o.Clusters},
	}
}

func (o Onboarding) namespaces() (namespaces []*corev1.Namespace) {
	for _, name := range o.tenant().Spec.Namespaces {
		namespaces = append(namespaces, &corev1.Namespace{TypeMeta: typeOf(corev1.SchemeGroupVersion, "Namespace"), ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return namespaces
}

func (o Onboarding) quotas() (quotas []*policyv1alpha1.FederatedResourceQuota) {
	if len(o.Quota) == 0 {
		return nil
	}
	for _, namespace := range o.tenant().Spec.Namespaces {
		quotas = append(quotas, &policyv1alpha1.FederatedResourceQuota{
			TypeMeta: typeOf(policyv1alpha1.SchemeGroupVersion, "FederatedResourceQuota"), ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: o.Name},
			Spec: policyv1alpha1.FederatedResourceQuotaSpec{Overall: o.Quota},
		})
	}
	return quotas
}

// bindings returns the host's bindings. Each has one group, so that a later run can add another and take none away.
func (o Onboarding) bindings() (bindings []client.Object) {
	for _, group := range sets.List(sets.New(o.Groups...)) {
		subjects := []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group}}
		named := func(namespace, role string) (metav1.ObjectMeta, rbacv1.RoleRef) {
			// A group's name may have any character.
			name := fmt.Sprintf("%s:%s:%.4x", role, o.Name, sha256.Sum256([]byte(group)))
			return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{label: o.Name}},
				rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}
		}
		access := &rbacv1.ClusterRoleBinding{TypeMeta: typeOf(rbacv1.SchemeGroupVersion, "ClusterRoleBinding"), Subjects: subjects}
		access.ObjectMeta, access.RoleRef = named(metav1.NamespaceNone, accessRole)
		bindings = append(bindings, access)
		for _, namespace := range o.tenant().Spec.Namespaces {
			binding := &rbacv1.RoleBinding{TypeMeta: typeOf(rbacv1.SchemeGroupVersion, "RoleBinding"), Subjects: subjects}
			binding.ObjectMeta, binding.RoleRef = named(namespace, "skein-"+o.Role)
			bindings = append(bindings, binding)
		}
	}
	return bindings
}

// inFleet returns the fleet's objects in the order of their writing. The Tenant is first, so that no namespace ever is without it.
func (o Onboarding) inFleet() []client.Object {
	objects := []client.Object{o.tenant()}
	for _, namespace := range o.namespaces() {
		objects = append(objects, namespace)
	}
	for _, quota := range o.quotas() {
		objects = append(objects, quota)
	}
	return objects
}

// WriteYAML writes all the objects, each with a comment that says where it belongs.
func (o Onboarding) WriteYAML(out io.Writer) error {
	var text strings.Builder
	for _, obj := range append(o.inFleet(), o.bindings()...) {
		document, err := yaml.Marshal(obj)
		if err != nil {
			return err
		}
		where := "the fleet endpoint"
		if obj.GetObjectKind().GroupVersionKind().Group == rbacv1.GroupName {
			where = "the host"
		}
		fmt.Fprintf(&text, "---\n# For %s\n%s", where, document)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// WritePlan writes a line for each object.
func (o Onboarding) WritePlan(out io.Writer) {
	for _, obj := range append(o.inFleet(), o.bindings()...) {
		fmt.Fprintln(out, title(obj), "would be applied (dry run)")
	}
}

func title(obj client.Object) string {
	return template.Key{Kind: obj.GetObjectKind().GroupVersionKind().Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}.Title()
}
