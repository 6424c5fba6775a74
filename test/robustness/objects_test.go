package robustness

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// The keys that histories write.
const (
	versionKey  = "version"
	appLabel    = "app"
	tierLabel   = "tier"
	factLabel   = "facts.fleet.skein.dev/runtime-containerd"
	taintKey    = "robustness.example/maintenance"
	stampPrefix = "stamp.robustness.example/"
)

const (
	// absent is the content of an object that does not exist.
	absent = "nothing"
	// theirs is the version of a member's own objects.
	theirs = "theirs"
	// rootCA is the ConfigMap that a member puts into every namespace.
	rootCA = "kube-root-ca.crt"
)

var kinds = map[string]schema.GroupVersion{
	"Deployment":            appsv1.SchemeGroupVersion,
	"ReplicaSet":            appsv1.SchemeGroupVersion,
	"StatefulSet":           appsv1.SchemeGroupVersion,
	"Job":                   batchv1.SchemeGroupVersion,
	"Pod":                   corev1.SchemeGroupVersion,
	"PersistentVolumeClaim": corev1.SchemeGroupVersion,
	"Service":               corev1.SchemeGroupVersion,
	"ResourceQuota":         corev1.SchemeGroupVersion,
	"PersistentVolume":      corev1.SchemeGroupVersion,
	"Node":                  corev1.SchemeGroupVersion,
	"ConfigMap":             corev1.SchemeGroupVersion,
	"Secret":                corev1.SchemeGroupVersion,
	"Namespace":             corev1.SchemeGroupVersion,
	"Event":                 corev1.SchemeGroupVersion,
	"Cluster":               clusterv1alpha1.SchemeGroupVersion,
	"PropagationPolicy":     policyv1alpha1.SchemeGroupVersion,
	"OverridePolicy":        policyv1alpha1.SchemeGroupVersion,
	"ResourceBinding":       workv1alpha2.SchemeGroupVersion,
	"RolloutPolicy":         fleetv1alpha1.SchemeGroupVersion,
	"RolloutSnapshot":       fleetv1alpha1.SchemeGroupVersion,
	"Work":                  workv1alpha1.SchemeGroupVersion,
}

var scheme = func() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(kubescheme.AddToScheme(s))
	utilruntime.Must(skeinscheme.AddToScheme(s))
	return s
}()

// A ref names an object of a seed's namespace, or a cluster-scoped one.
type ref struct{ kind, name string }

// The templates of every history.
var (
	web      = ref{"Deployment", "web"}
	api      = ref{"Deployment", "api"}
	settings = ref{"ConfigMap", "settings"}
	token    = ref{"Secret", "token"}
	// legacy and notes each clash with an unmanaged object in one member.
	legacy = ref{"Deployment", "legacy"}
	notes  = ref{"ConfigMap", "notes"}
)

// The templates of some histories.
var (
	files   = ref{"PersistentVolumeClaim", "files"}
	archive = ref{"PersistentVolumeClaim", "archive"}
	// records is deletion-protected.
	records = ref{"ConfigMap", "records"}
	// db has whenDeleted: Delete.
	db = ref{"StatefulSet", "db"}
	// front is placed by the policy of api.
	front = ref{"Service", "front"}
	// keeper is under preserveResourcesOnDeletion.
	keeper = ref{"Deployment", "keeper"}
	manual = ref{"ConfigMap", "manual"}
	// once finishes before a history's first rest.
	once = ref{"Job", "once"}
)

// The guarded release, which the histories with rollouts have. See staging_test.go.
var (
	// banner is never deleted, so that the release is never removed as a whole.
	banner  = ref{"ConfigMap", "banner"}
	leaflet = ref{"ConfigMap", "leaflet"}
	flyer   = ref{"ConfigMap", "flyer"}
	kiosk   = ref{"Deployment", "kiosk"}
	// theme is selected by no policy, and belongs to the release as a dependency of kiosk.
	theme = ref{"ConfigMap", "theme"}

	// guarded are selected by gated, and by banner's policy.
	guarded = []ref{banner, leaflet, flyer, kiosk}
	// firstRelease is stored before gated.
	firstRelease = []ref{banner, leaflet, theme, kiosk}
)

var (
	// users has the templates that travel as dependencies, with the workloads that name them.
	users = map[ref][]ref{token: {web, api}, files: {api}, manual: {keeper}, theme: {kiosk}}
	// claimable are the templates that a policy selects. It has their name, but for front and the guarded ones.
	claimable = append([]ref{web, api, legacy, settings, notes, archive, records, db, front, keeper, once}, guarded...)
)

func isData(r ref) bool { return r.kind == "PersistentVolumeClaim" || r == records }

func hasReplicas(r ref) bool { return r.kind == "Deployment" || r.kind == "StatefulSet" }

// workloadOf returns the workload for which a member made a pod or a claim. It is false for any other object.
func workloadOf(obj client.Object) (ref, bool) {
	for _, r := range claimable {
		if r.name == obj.GetLabels()[appLabel] && r.kind != refOf(obj).kind {
			return r, true
		}
	}
	return ref{}, false
}

func (r ref) String() string { return r.kind + "/" + r.name }

func (r ref) policy() ref {
	switch {
	case r == front:
		r = api
	case slices.Contains(guarded, r):
		r = banner
	}
	return ref{"PropagationPolicy", r.name}
}

func (r ref) selector() policyv1alpha1.ResourceSelector {
	return policyv1alpha1.ResourceSelector{APIVersion: kinds[r.kind].String(), Kind: r.kind, Name: r.name}
}

// blank returns an object with a name and nothing else.
func (r ref) blank() client.Object {
	made, err := scheme.New(kinds[r.kind].WithKind(r.kind))
	utilruntime.Must(err)
	obj := made.(client.Object)
	obj.SetName(r.name)
	return obj
}

func refOf(obj client.Object) ref { return ref{reflect.TypeOf(obj).Elem().Name(), obj.GetName()} }

// newTemplate returns a template whose version no other step of a history has.
func newTemplate(r ref, version string, replicas int32) client.Object {
	obj, pod := r.blank(), newPod(r)
	selector := &metav1.LabelSelector{MatchLabels: pod.Labels}
	claim := corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		o.Spec = appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: selector, Template: pod,
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%"))}},
		}
	case *appsv1.StatefulSet:
		o.Spec = appsv1.StatefulSetSpec{
			Replicas: &replicas, Selector: selector, Template: pod, PodManagementPolicy: appsv1.ParallelPodManagement,
			VolumeClaimTemplates:                 []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: claim}},
			PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType},
		}
	case *batchv1.Job:
		o.Spec.Template = pod
		o.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	case *corev1.PersistentVolumeClaim:
		o.Spec = claim
	case *corev1.Service:
		o.Spec = corev1.ServiceSpec{Selector: newPod(api).Labels, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(80)}}}
	}
	setVersion(obj, version)
	return obj
}

func newPod(workload ref) corev1.PodTemplateSpec {
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{appLabel: workload.name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	for dependency, source := range map[ref]corev1.VolumeSource{
		token:  {Secret: &corev1.SecretVolumeSource{SecretName: token.name}},
		files:  {PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: files.name}},
		manual: {ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: manual.name}}},
		theme:  {ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: theme.name}}},
	} {
		if slices.Contains(users[dependency], workload) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: dependency.name, VolumeSource: source})
		}
	}
	slices.SortFunc(pod.Spec.Volumes, func(a, b corev1.Volume) int { return strings.Compare(a.Name, b.Name) })
	return pod
}

// containerOf returns the container whose image has an object's version, or nil.
func containerOf(obj client.Object) *corev1.Container {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template.Spec.Containers[0]
	case *appsv1.StatefulSet:
		return &o.Spec.Template.Spec.Containers[0]
	case *corev1.Pod:
		return &o.Spec.Containers[0]
	}
	return nil
}

func setVersion(obj client.Object, version string) {
	if refOf(obj) == records { // every version is protected, also one that follows a deletion which got no further than the label
		obj.SetLabels(map[string]string{workv1alpha2.DeletionProtectedLabel: workv1alpha2.DeletionProtectedAlways})
	}
	switch o := obj.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet:
		containerOf(o).Image = "app:" + version
	case *corev1.ConfigMap:
		o.Data = map[string]string{versionKey: version}
	case *corev1.Secret:
		o.Data = map[string][]byte{versionKey: []byte(version)}
	default:
		o.SetAnnotations(map[string]string{versionKey: version})
	}
}

func versionOf(obj client.Object) string {
	switch o := obj.(type) {
	case nil:
		return ""
	case *appsv1.Deployment, *appsv1.StatefulSet, *corev1.Pod:
		return strings.TrimPrefix(containerOf(o).Image, "app:")
	case *corev1.ConfigMap:
		return o.Data[versionKey]
	case *corev1.Secret:
		return string(o.Data[versionKey])
	}
	return obj.GetAnnotations()[versionKey]
}

// stepOf returns the step that wrote a version.
func stepOf(version string) int {
	step, _ := strconv.Atoi(strings.TrimPrefix(version, "v")) // a member's own object is older than every step
	return step
}

// replicasField returns nil for a kind without replicas.
func replicasField(obj client.Object) *int32 {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return o.Spec.Replicas
	case *appsv1.StatefulSet:
		return o.Spec.Replicas
	}
	return nil
}

// marked reports whether an object in a member has a fleet's mark.
func marked(obj client.Object) bool { return obj.GetLabels()[fleetv1alpha1.FleetLabel] != "" }

// content puts into words all that a history can change of an object, which may be nil.
func content(obj client.Object) string {
	if obj == nil || obj.GetDeletionTimestamp() != nil {
		return absent
	}
	switch o := obj.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet:
		return fmt.Sprintf("%s, %d replicas", versionOf(o), replicasOf(o))
	case *clusterv1alpha1.Cluster:
		return fmt.Sprintf("tier %s, taint %s", o.Labels[tierLabel], cmp.Or(taintOf(o), "none"))
	case *policyv1alpha1.PropagationPolicy:
		return fmt.Sprintf("to %s, %s, purged %s, makeBeforeBreak %t, on drift %s%s", describeClusters(o.Spec.Placement.ClusterAffinity),
			describeDivision(o.Spec.Placement.ReplicaScheduling), o.Spec.Failover.Cluster.PurgeMode, ptr.Deref(o.Spec.Failover.MakeBeforeBreak, false), o.Spec.DriftPolicy, describeSuspension(o))
	case *fleetv1alpha1.RolloutPolicy:
		return fmt.Sprintf("%s, then %s at a time, %s on failure, paused %t",
			describeClusters(o.Spec.Stages[0].Clusters), o.Spec.Stages[1].MaxConcurrent, o.Spec.OnFailure, ptr.Deref(o.Spec.Paused, false))
	case *policyv1alpha1.OverridePolicy:
		rule := o.Spec.OverrideRules[0]
		return fmt.Sprintf("%s in %s", rule.Overriders.AnnotationsOverrider[0].Value[stampPrefix+o.Name], describeClusters(rule.TargetCluster))
	}
	return versionOf(obj)
}

func describeClusters(affinity *policyv1alpha1.ClusterAffinity) string {
	switch {
	case affinity == nil:
		return "all"
	case affinity.LabelSelector != nil:
		return metav1.FormatLabelSelector(affinity.LabelSelector)
	}
	return strings.Join(affinity.ClusterNames, "+")
}

func describeSuspension(policy *policyv1alpha1.PropagationPolicy) string {
	if policy.Spec.Suspension == nil {
		return ""
	}
	return fmt.Sprint(", suspended in ", slices.DeleteFunc(slices.Clone(members), func(name string) bool { return !suspends(policy, name) }))
}

func describeDivision(strategy *policyv1alpha1.ReplicaSchedulingStrategy) string {
	switch {
	case strategy == nil:
		return "duplicated"
	case strategy.WeightPreference.DynamicWeight != "":
		return "divided by capacity"
	}
	var weights []int64
	for _, w := range strategy.WeightPreference.StaticWeightList {
		weights = append(weights, w.Weight)
	}
	return fmt.Sprint("divided ", weights)
}

// taintOf returns the effect of the history's own taint, if the cluster has it.
func taintOf(cluster *clusterv1alpha1.Cluster) corev1.TaintEffect {
	for _, t := range cluster.Spec.Taints {
		if t.Key == taintKey {
			return t.Effect
		}
	}
	return ""
}
