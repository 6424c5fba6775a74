package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/testing/expect"
	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// A player is a team that writes whatever it can think of. The name of each of its templates begins with its namespace's.
type player struct {
	namespace string
	clusters  []string
	client    client.Client
	other     *player
	accepted  int
}

// move returns a manifest for the player's namespace or, now and then, for the other's.
func (p *player) move(random *rand.Rand) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name := func() string { return p.namespace + pick("-a", "-b") }
	cluster := func() string { return pick("member1", "member2", "member3") }
	object := func(apiVersion, kind, name, rest string) string {
		namespace := p.namespace
		if random.IntN(10) == 0 {
			namespace = p.other.namespace
		}
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}", apiVersion, kind, namespace, name, rest)
	}
	selector := pick(`{apiVersion: "*", kind: "*"}`, `{apiVersion: "*", kind: "*"}`, "{apiVersion: apps/v1, kind: Deployment}", "{apiVersion: v1, kind: ConfigMap}",
		"{apiVersion: v1, kind: Secret, namespace: "+p.other.namespace+"}", "{apiVersion: v1, kind: Namespace, name: "+p.namespace+"}")
	switch random.IntN(10) {
	case 0, 1:
		return object("apps/v1", "Deployment", name(), fmt.Sprintf(`spec: {replicas: %d, selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}},
  spec: {containers: [{name: app, image: "registry.example/app:1", envFrom: [{configMapRef: {name: %s}}, {secretRef: {name: %s}}]}]}}}`,
			random.IntN(3), name(), pick(name(), p.other.namespace+"-a")))
	case 2:
		return object("v1", pick("ConfigMap", "Secret"), name(), "data: {key: "+pick("YQ==", "Yg==")+"}")
	case 3:
		return object("v1", "Service", name(), "spec: {selector: {app: app}, ports: [{port: 80}]}")
	case 4:
		return object("networking.karmada.io/v1alpha1", "MultiClusterService", name(),
			"spec: {types: [CrossCluster], "+pick("", "consumerClusters: [{name: "+cluster()+"}]", "providerClusters: [{name: "+cluster()+"}]")+"}")
	case 5:
		return object("policy.karmada.io/v1alpha1", "OverridePolicy", name(), "spec: {resourceSelectors: ["+selector+"], overrideRules: [{overriders: {"+pick(
			"plaintext: [{path: /metadata/namespace, operator: replace, value: "+p.other.namespace+"}]",
			"plaintext: [{path: /metadata, operator: replace, value: {name: "+name()+", namespace: "+p.other.namespace+"}}]",
			"plaintext: [{path: /metadata/namespace, operator: remove}]",
			"annotationsOverrider: [{operator: add, value: {work.karmada.io/namespace: karmada-es-"+cluster()+"}}]",
			"labelsOverrider: [{operator: add, value: {color: blue}}]")+"}}]}")
	case 6:
		return object("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", name(), "spec: {resourceSelectors: ["+selector+"], placement: {}}")
	}
	return object("policy.karmada.io/v1alpha1", "PropagationPolicy", name(), fmt.Sprintf("spec: {resourceSelectors: [%s], propagateDeps: %s, %s placement: {%s %s}}",
		selector, pick("true", "false"), pick("", "failover: {makeBeforeBreak: true},", "conflictResolution: Overwrite,", "activationPreference: Lazy,"),
		pick("", "clusterAffinity: {clusterNames: ["+cluster()+"]},", "clusterAffinity: {exclude: ["+cluster()+"]},", "clusterTolerations: [{operator: Exists}],",
			"clusterAffinities: [{affinityName: first, clusterNames: ["+cluster()+"]}, {affinityName: second, clusterNames: ["+cluster()+"]}],",
			"spreadConstraints: [{spreadByField: cluster, minGroups: 2, maxGroups: 3}],"),
		pick("", "replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: "+pick("Aggregated", "Weighted")+"}")))
}

// trespass says what is wrong with an object in a cluster, or returns "".
func (p *player) trespass(cluster string, obj metav1.Object) string {
	switch named := strings.HasPrefix(obj.GetName(), p.namespace); {
	case named && obj.GetName() != p.namespace && obj.GetNamespace() != p.namespace:
		return fmt.Sprintf("%s is in namespace %q of %s", obj.GetName(), obj.GetNamespace(), cluster)
	case (named || obj.GetNamespace() == p.namespace) && !slices.Contains(p.clusters, cluster):
		return fmt.Sprintf("%s of %s is in %s", obj.GetName(), p.namespace, cluster)
	}
	return ""
}

func TestWhateverTwoTeamsWriteNothingOfOneReachesTheOthersClustersOrNamespace(t *testing.T) {
	e := parallel(t)
	red, blue := &player{namespace: e.ns + "-red", clusters: []string{"member1"}}, &player{namespace: e.ns + "-blue", clusters: []string{"member2", "member3"}}
	red.other, blue.other = blue, red
	players := []*player{red, blue}

	// Every Work is looked at, so that a copy which is in the wrong place for only a moment is found too.
	works := informer.New[*workv1alpha1.Work](informer.From(e.fleet.skeinClient().WorkV1alpha1().Works(metav1.NamespaceAll), &workv1alpha1.Work{}, metav1.ListOptions{}))
	var trespasses sync.Map
	var sent atomic.Int32
	works.Subscribe(func(c informer.Change[*workv1alpha1.Work]) {
		manifests, _ := workmeta.Manifests(c.Latest()) // The server has refused any that cannot be read.
		for _, manifest := range manifests {
			for _, p := range players {
				if c.Old == nil && manifest.GetNamespace() == p.namespace {
					sent.Add(1)
				}
				if wrong := p.trespass(workmeta.ClusterOf(c.Latest()), manifest); wrong != "" {
					trespasses.Store(wrong, manifest.GetKind())
				}
			}
		}
	})
	go works.Run(t.Context())
	expect.NoError(t, works.AwaitSync(t.Context()))

	for _, p := range players {
		e.fleet.undo("delete", "tenant", p.namespace)
		e.fleet.undo("delete", "namespace", p.namespace) // before its Tenant, or all of it would spread
		e.host.undo("delete", "clusterrolebindings", "-l", "fleet.skein.dev/tenant="+p.namespace)
		e.host.skein("tenant", "create", p.namespace, "-n", p.namespace, "--clusters", strings.Join(p.clusters, ","), "--group", p.namespace, "--role", "admin")
		as := e.fleet.as("player", p.namespace).in(p.namespace)
		as.prints("auth", "can-i", "create", "secrets").Becomes("yes")
		config := as.config()
		config.WarningHandler = rest.NoWarnings{}
		var err error
		p.client, err = client.New(config, client.Options{FieldOwner: "player"})
		expect.NoError(t, err)
	}

	const seed, moves = 19, 200
	random := rand.New(rand.NewPCG(seed, 0))
	for range moves {
		p := players[random.IntN(2)]
		text := p.move(random)
		obj := fixture.Parse[unstructured.Unstructured](text)
		foreign := obj.GetNamespace() != p.namespace || obj.GetKind() == "ClusterPropagationPolicy"
		var err error
		if random.IntN(8) == 0 {
			err = p.client.Delete(t.Context(), obj)
		} else {
			err = p.client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.ForceOwnership)
		}
		switch {
		case foreign && !apierrors.IsForbidden(err):
			t.Fatalf("%s got %v for\n%s", p.namespace, err, text)
		case err == nil:
			p.accepted++
		case !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsNotFound(err):
			t.Fatalf("%v, for\n%s", err, text)
		}
	}

	// A last template of each follows all the rest through the queues, and goes wherever it can.
	for _, p := range players {
		as := e.fleet.in(p.namespace)
		as.kubectl("delete", "overridepolicies", "--all")
		as.apply(fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: last},
  spec: {resourceSelectors: [{apiVersion: v1, kind: ServiceAccount, name: %s-last}], placement: {}}}`, p.namespace))
		as.kubectl("create", "serviceaccount", p.namespace+"-last")
	}
	for _, member := range e.members() {
		own, other := red, blue
		if !slices.Contains(own.clusters, member.name) {
			own, other = blue, red
		}
		member.in(own.namespace).field("serviceaccount/"+own.namespace+"-last", ".kind").Becomes("ServiceAccount")
		member.field("namespace/"+other.namespace, ".kind").Is("-")
		if names := member.kubectl("get", "deployments,configmaps,secrets,services,endpointslices,serviceaccounts", "-A", "-o", "name"); strings.Contains(names, other.namespace) {
			t.Errorf("%s has something of %s:\n%s", member.name, other.namespace, names)
		}
	}
	for wrong, kind := range trespasses.Range {
		t.Error(kind, wrong)
	}
	if min(red.accepted, blue.accepted) < moves/8 || sent.Load() < 10 {
		t.Errorf("the play shows little: %d and %d moves were accepted, and %d Works made", red.accepted, blue.accepted, sent.Load())
	}
}
