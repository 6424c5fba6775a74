package placement

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/schedule"
	"github.com/skein-dev/skein/internal/plan/tenancy"
	"github.com/skein-dev/skein/internal/testing/fixture"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	networkingv1alpha1 "github.com/skein-dev/skein/pkg/apis/networking/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestMain(m *testing.M) {
	// The properties get the same cases on every run, unless -rapid.seed says otherwise.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}}"
	urgent   = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 7}"
	tuning   = "{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: shop, name: tuning}}"

	// These are parts of a policy's spec.
	toA      = "placement: {clusterAffinity: {clusterNames: [a]}},"
	toB      = "placement: {clusterAffinity: {clusterNames: [b]}},"
	evenly   = "placement: {replicaScheduling: {replicaSchedulingType: Divided}},"
	lazily   = "activationPreference: Lazy,"
	withDeps = "propagateDeps: true,"
	withdraw = "withdrawOnDeletion: true,"
	urgently = "schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: urgent},"
)

func deployment(name string, replicas int) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: %s, labels: {app: shop}},
		spec: {replicas: %d, template: {spec: {containers: [{name: app, envFrom: [{configMapRef: {name: settings}}]}]}}}}`, name, replicas)
}

func policy(name, deployment, spec string) string {
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: shop, name: %s},
		spec: {%s resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: %s}]}}`, name, spec, deployment)
}

// world is a fleet of the clusters a and b, with a controller that stores what Plan returns.
type world struct {
	version   int
	clusters  []*clusterv1alpha1.Cluster
	policies  *claim.Index
	templates map[template.Key]*template.Template
	bindings  map[template.Key]workv1alpha2.Binding
	overrides []string
	tenants   []*fleetv1alpha1.Tenant
	works     []*workv1alpha1.Work
	quotas    []*policyv1alpha1.FederatedResourceQuota
	exposure  *networkingv1alpha1.MultiClusterService
}

func newWorld() *world {
	w := &world{policies: claim.NewIndex(), templates: map[template.Key]*template.Template{}, bindings: map[template.Key]workv1alpha2.Binding{}}
	for _, name := range []string{"a", "b"} {
		w.clusters = append(w.clusters, &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return w
}

// do applies a manifest, or takes the step "delete POLICY" or "unjoin CLUSTER".
func (w *world) do(step string) {
	if name, ok := strings.CutPrefix(step, "delete "); ok {
		w.policies.Delete(policyv1alpha1.PolicyReference{Kind: "PropagationPolicy", Namespace: "shop", Name: name})
		return
	}
	if name, ok := strings.CutPrefix(step, "unjoin "); ok {
		w.clusters = slices.DeleteFunc(w.clusters, func(c *clusterv1alpha1.Cluster) bool { return c.Name == name })
		return
	}
	w.version++
	switch obj := fixture.Parse[unstructured.Unstructured](step); obj.GetKind() {
	case "PropagationPolicy":
		p := fixture.Parse[policyv1alpha1.PropagationPolicy](step)
		p.ResourceVersion = strconv.Itoa(w.version)
		if p.Spec.SchedulerName == "" {
			p.Spec.SchedulerName = policyv1alpha1.DefaultSchedulerName
		}
		w.policies.Set(p)
	case "FederatedResourceQuota":
		w.quotas = []*policyv1alpha1.FederatedResourceQuota{fixture.Parse[policyv1alpha1.FederatedResourceQuota](step)}
	case "MultiClusterService":
		w.exposure = fixture.Parse[networkingv1alpha1.MultiClusterService](step)
	case "Tenant":
		w.tenants = []*fleetv1alpha1.Tenant{fixture.Parse[fleetv1alpha1.Tenant](step)}
	case "OverridePolicy":
		w.overrides = append(w.overrides, obj.GetName())
	default:
		obj.SetResourceVersion(strconv.Itoa(w.version))
		w.templates[template.KeyOf(obj)] = &template.Template{Unstructured: obj}
	}
}

func (w *world) input(key template.Key) Input {
	return NewInput(w, w.templates[key], Settings{Exposures: true, Namespaces: true}, time.Unix(int64(w.version), 0))
}

func (w *world) Policies() *claim.Index { return w.policies }

func (w *world) Interpreter(kind schema.GroupVersionKind) interpreter.Kind {
	return interpreter.NewRegistry().For(kind)
}

func (w *world) Works(template.Key) ([]*workv1alpha1.Work, bool) { return w.works, w.works != nil }

// keys returns the templates, workloads before what they depend on.
func (w *world) keys() (keys []template.Key) {
	for key := range w.templates {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b template.Key) int { return b.Compare(a) })
	return keys
}

func (w *world) store(key template.Key, b workv1alpha2.Binding) {
	w.bindings[key] = b
	if b == nil {
		delete(w.bindings, key)
	}
}

// describe sums up a template's binding as "OWNER CLUSTERS [REASON]".
func (w *world) describe(name string) string {
	for key, b := range w.bindings {
		if key.Name != name {
			continue
		}
		words := []string{bindingmeta.RecordOf(b).Policy.Name, bindingmeta.Summarize(bindingmeta.Targets(b))}
		if slices.ContainsFunc(bindingmeta.Targets(b), func(t bindingmeta.Target) bool { return t.Frozen }) {
			words = append(words, "frozen")
		}
		if c := meta.FindStatusCondition(b.GetStatus().Conditions, workv1alpha2.ConditionScheduled); c != nil && c.Status == metav1.ConditionFalse {
			words = append(words, c.Reason)
		}
		if bindingmeta.Priority(b) != 0 {
			words = append(words, fmt.Sprint("priority ", bindingmeta.Priority(b)))
		}
		return strings.TrimSpace(strings.Join(words, " "))
	}
	return "unbound"
}

func (w *world) Clusters() []*clusterv1alpha1.Cluster        { return w.clusters }
func (w *world) Reservations() map[string][]schedule.Demand  { return nil }
func (w *world) Overrides(string) []policyv1alpha1.Overrider { return nil }
func (w *world) OverrideExists(_, name string) bool          { return slices.Contains(w.overrides, name) }

func (w *world) Limit(namespace string) tenancy.Limit {
	return tenancy.NewRules(w.tenants, nil).Limit(namespace, nil)
}

func (w *world) Binding(key template.Key) workv1alpha2.Binding { return w.bindings[key] }

func (w *world) PriorityClass(name string) (*template.Template, error) {
	return w.templates[PriorityClassKey(name)], nil
}

func (w *world) where(test func(workv1alpha2.Binding) bool) (found []workv1alpha2.Binding) {
	for _, b := range w.bindings {
		if test(b) {
			found = append(found, b)
		}
	}
	return found
}

func (w *world) NameTaken(_, name string) bool {
	return w.where(func(b workv1alpha2.Binding) bool { return b.GetName() == name }) != nil
}

func (w *world) Users(key template.Key) []workv1alpha2.Binding {
	return w.where(func(b workv1alpha2.Binding) bool { return slices.Contains(bindingmeta.RecordOf(b).Dependencies, key) })
}

func (w *world) Quotas(string) []*policyv1alpha1.FederatedResourceQuota { return w.quotas }

func (w *world) Exposure(types.NamespacedName) *networkingv1alpha1.MultiClusterService {
	return w.exposure
}

func (w *world) BindingsIn(string) []workv1alpha2.Binding {
	return w.where(func(workv1alpha2.Binding) bool { return true })
}

func (w *world) Grouped(string) []workv1alpha2.Binding {
	return w.where(func(b workv1alpha2.Binding) bool { return b.GetSpec().WorkloadAffinityGroups != nil })
}
