package registry

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	clusters  = "cluster.karmada.io/v1alpha1/clusters"
	policies  = "policy.karmada.io/v1alpha1/namespaces/shop/propagationpolicies"
	overrides = "policy.karmada.io/v1alpha1/namespaces/shop/overridepolicies"
	bindings  = "work.karmada.io/v1alpha2/namespaces/shop/resourcebindings"

	works = "work.karmada.io/v1alpha1/namespaces/karmada-es-a/works"

	policy = `apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {name: p},
spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]}`
	member = "apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: a}, "
	web    = `apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {name: web},
spec: {resource: {apiVersion: apps/v1, kind: Deployment, name: web, uid: u}, replicas: 6, schedulerName: mine,
conflictResolution: Overwrite, clusters: [{name: a, replicas: 2}, {name: b, replicas: 4}]},
status: {schedulerObservedGeneration: 1, aggregatedStatus: [{clusterName: a, health: Healthy, status: {ready: 2}}],
conditions: [{type: Scheduled, ` + isTrue + `}]}`
	settings = `apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {name: w},
spec: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}]}}`
	isTrue = "status: 'True', reason: Seen, message: '', lastTransitionTime: '2026-01-01T00:00:00Z'"
)

// A GitOps tool compares atomic lists whole, and expects every field that it wrote.
func TestListsAndZeroValuesAreStoredAsTheyWereWritten(t *testing.T) {
	s := newServer(t)
	const selectors = `resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]`
	for path, c := range map[string]struct{ fields, template, want string }{
		policies: {
			`spec: {` + selectors + `, placement: {spreadConstraints: [{maxGroups: 0}]}, propagateDeps: false, preserveResourcesOnDeletion: false,
			withdrawOnDeletion: false, suspension: {dispatching: false}, failover: {makeBeforeBreak: false}}`,
			"{.spec.resourceSelectors} {.spec.placement} {.spec.propagateDeps} {.spec.preserveResourcesOnDeletion} {.spec.withdrawOnDeletion} {.spec.suspension} {.spec.failover}",
			`[{"apiVersion":"v1","kind":"ConfigMap"}] {"spreadConstraints":[{"maxGroups":0}]} false false false {"dispatching":false} {"makeBeforeBreak":false}`,
		},
		"policy.karmada.io/v1alpha1/clusterpropagationpolicies": {`spec: {` + selectors + `, placement: {}}`, "{.spec.placement}", "{}"},
		overrides: {`spec: {` + selectors + `, expandVariables: false}`, "{.spec.resourceSelectors} {.spec.expandVariables}", `[{"apiVersion":"v1","kind":"ConfigMap"}] false`},
		"fleet.skein.dev/v1alpha1/namespaces/shop/rolloutpolicies": {
			`spec: {` + selectors + `, paused: false, retry: 0, stages: [{name: a, soakSeconds: 0, requireApproval: false}]}`,
			"{.spec.resourceSelectors} {.spec.paused} {.spec.retry} {.spec.stages}",
			`[{"apiVersion":"v1","kind":"ConfigMap"}] false 0 [{"name":"a","requireApproval":false,"soakSeconds":0}]`,
		},
		"autoscaling.karmada.io/v1alpha1/namespaces/shop/cronfederatedhpas": {
			`spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, rules: [{name: a, schedule: "0 0 * * *", targetReplicas: 0}]}`,
			"{.spec.rules}", `[{"name":"a","schedule":"0 0 * * *","targetReplicas":0}]`,
		},
		clusters: {"spec: {syncMode: Pull, insecureSkipTLSVerification: false}", "{.spec.insecureSkipTLSVerification}", "false"},
	} {
		s.create(path, "metadata: {name: a}, "+c.fields).succeeds()
		s.get(path+"/a").shows(c.template, c.want)
	}
}

func TestAssociationSendsDependenciesOnlyInAPolicyOfStorageFormatOne(t *testing.T) {
	s := newServer(t)
	const both = "{.spec.association} {.spec.propagateDeps}"
	_, err := s.etcd.Put(t.Context(), "/skein/policy.karmada.io/propagationpolicies/shop/old", `{"kind":"PropagationPolicy","apiVersion":"policy.karmada.io/v1alpha1",
		"metadata":{"name":"old","namespace":"shop","uid":"u"},"spec":{"resourceSelectors":[{"apiVersion":"v1","kind":"Pod","namespace":"shop"}],"association":true}}`)
	if err != nil {
		t.Fatal(err)
	}
	s.get(policies+"/old").shows(both, "true true")
	s.patch(policies+"/old", "spec: {priority: 1}").succeeds()
	s.get(policies+"/old").shows(both, "true true")

	s.create(policies, "metadata: {name: new}, spec: {association: true, resourceSelectors: [{apiVersion: v1, kind: Pod}]}").succeeds()
	s.get(policies+"/new").shows(both, "true false")
	s.patch(policies+"/old", "spec: {propagateDeps: null}").succeeds()
	s.get(policies+"/old").shows(both, "true false")
}

func TestAMultiClusterIngressIsCheckedAndTakesItsControllersStatus(t *testing.T) {
	s := newServer(t)
	const ingresses = "networking.karmada.io/v1alpha1/namespaces/shop/multiclusteringresses"
	route := func(host, path string) string {
		return "metadata: {name: web}, spec: {rules: [{host: '" + host + "', http: {paths: [{" + path + "}]}}]}"
	}
	const backend = "backend: {service: {name: web, port: {number: 80}}}"
	for fields, field := range map[string]string{
		"metadata: {name: web}":                                                         "spec.rules",
		route("10.0.0.1", "path: /, pathType: Prefix, "+backend):                        "spec.rules[0].host",
		route("a.example", "path: /, "+backend):                                         "pathType",
		route("a.example", "path: a, pathType: Exact, "+backend):                        "must begin with a slash",
		route("a.example", "path: /, pathType: Exact"):                                  "one of service and resource",
		route("a.example", "path: /, pathType: Exact, backend: {service: {name: web}}"): "one of name and number",
	} {
		s.create(ingresses, fields).fails(http.StatusUnprocessableEntity, field)
	}
	s.create(ingresses, route("*.example.com", "path: /, pathType: Prefix, "+backend)).succeeds()
	s.patch(ingresses+"/web/status", "status: {loadBalancer: {ingress: [{ip: nowhere}]}}").fails(http.StatusUnprocessableEntity, "must be an IP address")
	s.patch(ingresses+"/web/status", "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}, serviceLocations: [{name: web, clusters: [a]}]}").
		shows("{.status.loadBalancer.ingress[0].ip} {.status.serviceLocations[0].clusters[0]}", "192.0.2.1 a")
}

func TestCreateOnlyFieldsMustBePointersIntoTheTemplate(t *testing.T) {
	s := newServer(t)
	with := func(pointer string) response {
		return s.create(policies+"?dryRun=All", "metadata: {name: p}, spec: {resourceSelectors: [{apiVersion: v1, kind: Pod}], createOnlyFields: ['"+pointer+"']}")
	}
	for _, pointer := range []string{"/data", "/spec/containers/*/resources", "/metadata/labels/example.com~1tier"} {
		with(pointer).succeeds()
	}
	for _, pointer := range []string{"", "/", "spec.replicas", "/spec//a", "/kind", "/metadata/labels", "/metadata/labels/karmada.io~1managed"} {
		with(pointer).fails(http.StatusUnprocessableEntity, "spec.createOnlyFields[0]")
	}
	s.create(policies, "metadata: {name: p}, spec: {resourceSelectors: [{apiVersion: v1, kind: Pod}], createOnlyFields: [/spec/replicas], placement: {replicaScheduling: {}}}").
		fails(http.StatusUnprocessableEntity, "divided replicas")
}

func TestApplyingAgainWritesNothing(t *testing.T) {
	s := newServer(t)
	for path, object := range map[string]string{
		policies + "/p": policy,
		works + "/w":    settings,
		overrides + "/o": `apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {name: o},
spec: {overrideRules: [{overriders: {plaintext: [{path: /a, operator: add, value: {b: [1, c]}}, {path: /d, operator: add, value: 2}]}}]}`,
	} {
		s.apply(path, "me", object).succeeds()
		before := s.get(path).Body.String()
		if after := s.apply(path, "me", object).Body.String(); after != before {
			t.Errorf("the second apply changed\n%sto\n%s", before, after)
		}
	}
}

func TestSpecAndStatusAreWrittenApart(t *testing.T) {
	s := newServer(t)
	const state = "{.metadata.generation} {.metadata.labels.a} {.spec.priority} {.status.claimed}/{.status.lost}"
	s.create(policies, policy+", status: {claimed: 9}").shows(state+" {.status.observedGeneration}", "1  0 0/0 -1")
	s.patch(policies+"/p/status", "metadata: {labels: {a: b}}, spec: {priority: 9}, status: {claimed: 3}").shows(state, "1  0 3/0")
	s.patch(policies+"/p", "metadata: {labels: {a: b}}, status: {claimed: 9}").shows(state, "1 b 0 3/0")
	s.patch(policies+"/p", "spec: {priority: 1}").shows(state, "2 b 1 3/0")
	s.apply(clusters+"/a/status", "me", member+"status: {}").fails(http.StatusNotFound, "not found")
}

func TestRefusalsAndWarningsReachTheClient(t *testing.T) {
	s := newServer(t)
	s.create(policies, "metadata: {name: p}").fails(http.StatusUnprocessableEntity, "spec.resourceSelectors")
	s.create(policies, policy).succeeds()
	s.patch(policies+"/p", "spec: {schedulerName: mine}").fails(http.StatusUnprocessableEntity, "spec.schedulerName")
	s.patch(policies+"/p", "spec: {preemption: Often}").fails(http.StatusUnprocessableEntity, "spec.preemption")
	s.patch(policies+"/p/status", "status: {lost: -1}").fails(http.StatusUnprocessableEntity, "status.lost")
	if warning := s.patch(policies+"/p", "spec: {association: true}").Header().Get("Warning"); !strings.Contains(warning, "spec.association") {
		t.Errorf("got the warning %q, want one about spec.association", warning)
	}
}

func TestTwoAppliersOfTaintsOrConditionsBothWin(t *testing.T) {
	s := newServer(t)
	s.create(clusters, member+"spec: {syncMode: Push}").succeeds()
	for _, name := range []string{"One", "Two"} {
		s.apply(clusters+"/a", name, member+"spec: {taints: [{key: "+name+", effect: NoSchedule}]}").succeeds()
		s.apply(clusters+"/a/status", name, member+"status: {conditions: [{type: "+name+", "+isTrue+"}]}").succeeds()
	}
	const both = "{.spec.taints[*].key}, {.status.conditions[*].type}"
	s.get(clusters+"/a").shows(both, "One Two, One Two")
	s.apply(clusters+"/a", "One", member).shows(both, "Two, One Two")
}

func TestABindingKeepsTheStatusThatItIsCreatedWith(t *testing.T) {
	newServer(t).create(bindings, web).shows("{.status.conditions[0].type}", "Scheduled")
}

func TestBindingsAndWorksTrackManagersOnlyOnceApplied(t *testing.T) {
	s := newServer(t)
	const operations = "{.metadata.managedFields[*].operation}"
	s.create(bindings, web).shows(operations, "")
	s.patch(bindings+"/web", "spec: {replicas: 1}").shows(operations, "")
	s.create(works+"?dryRun=All", settings).shows(operations, "")
	s.apply(works+"/w", "me", settings).shows(operations, "Apply")
	s.create(policies, policy).shows(operations, "Update")
}

func TestObjectsAreStoredAsJSONUnderTheirGroup(t *testing.T) {
	s := newServer(t)
	s.create(policies, policy).succeeds()
	s.create(works, settings).succeeds()
	s.create(bindings, "metadata: {name: b}, spec: {resource: {apiVersion: v1, kind: A, name: a}}").succeeds()
	for key, want := range map[string]string{
		"policy.karmada.io/propagationpolicies/shop/p": `{"kind":"PropagationPolicy","apiVersion":"policy.karmada.io/v1alpha1",`,
		"work.karmada.io/works/karmada-es-a/w":         `{"kind":"Work","apiVersion":"work.karmada.io/v1alpha1",`,
		"work.karmada.io/resourcebindings/shop/b":      `{"kind":"ResourceBinding","apiVersion":"work.karmada.io/v1alpha2",`,
	} {
		got, err := s.etcd.Get(t.Context(), "/skein/"+key)
		if err != nil {
			t.Fatal(err)
		}
		if len(got.Kvs) != 1 || !bytes.HasPrefix(got.Kvs[0].Value, []byte(want)) {
			t.Errorf("%s holds %v, want %s...", key, got.Kvs, want)
		}
	}
}

func TestFieldSelectors(t *testing.T) {
	s := newServer(t)
	const names = "{.items[*].metadata.name}"
	s.create(bindings, web).succeeds()
	s.create(bindings, "metadata: {name: key}, spec: {resource: {apiVersion: v1, kind: Secret, name: web}}").succeeds()
	s.create(clusters, member+"spec: {syncMode: Pull, region: eu}").succeeds()
	s.get(bindings+"?fieldSelector=spec.resource.name=web").shows(names, "key web")
	s.get(bindings+"?fieldSelector=spec.resource.kind=Secret,metadata.namespace=shop").shows(names, "key")
	s.get(clusters+"?fieldSelector=spec.syncMode=Pull,spec.region=eu").shows(names, "a")
	s.get(clusters+"?fieldSelector=spec.syncMode=Push").shows(names, "")
	s.get(clusters+"?fieldSelector=spec.colour=red").fails(http.StatusBadRequest, "spec.region")
}

func TestTables(t *testing.T) {
	s := newServer(t)
	const header = "{.columnDefinitions[*].name}"
	s.create(policies, policy).succeeds()
	s.create(bindings, web).succeeds()
	s.create(bindings, "metadata: {name: key}, spec: {resource: {apiVersion: v1, kind: Secret, name: key}, clusters: [{name: a}, {name: b}]}").succeeds()
	s.create(works, settings).succeeds()
	s.create(clusters, member+"spec: {syncMode: Push, zones: [z1, z2], proxyURL: 'http://ann:pw@proxy.example'}").succeeds()

	s.table(policies).shows(header+": {.rows[0].cells[0,1,2,4,5]}", "Name Conflict-Resolution Priority Age Claimed Lost Ready: p Abort 0 0 0")
	s.table(bindings+"/web").shows(header+": {.rows[0].cells[0,1,2,4]}", "Name Scheduled FullyApplied Age Clusters: web True Unknown a=2,b=4")
	s.table(bindings+"/key").shows("{.rows[0].cells[4]}", "a,b")
	s.create(bindings, `metadata: {name: used}, spec: {resource: {apiVersion: v1, kind: Secret, name: used},
		requiredBy: [{name: web, clusters: [{name: b, replicas: 4}]}, {name: api, clusters: [{name: a}, {name: b}]}]}`).succeeds()
	s.table(bindings+"/used").shows("{.rows[0].cells[1,4]}", "Dependency a,b")
	const ingresses = "networking.karmada.io/v1alpha1/namespaces/shop/multiclusteringresses"
	s.create(ingresses, "metadata: {name: many}, spec: {ingressClassName: edge, rules: [{host: a.example}, {host: a.example}, {}, {host: b.example}, {host: c.example}]}").succeeds()
	s.create(ingresses, "metadata: {name: any}, spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}").succeeds()
	s.table(ingresses).shows(header+": {.rows[*].cells[:4]}", "Name Class Hosts Address Age: any <none> * <none> many edge a.example,*,b.example,+1 <none>")
	s.table(works).shows(header+": {.rows[0].cells[:3]}", "Name Workload-Kind Applied Age: w ConfigMap Unknown")
	s.table(clusters).shows("{.columnDefinitions[?(@.priority<1.0)].name}: {.rows[0].cells[0,2,5,9]}",
		"Name Version Mode Ready Age: a Push z1,z2 http://ann:xxxxx@proxy.example")
}

func TestDiscoveryHasShortNamesAndCategories(t *testing.T) {
	s := newServer(t)
	const short = "{.resources[?(@.categories[0]=='karmada-io')].shortNames[0]}"
	s.get("policy.karmada.io/v1alpha1").shows("{.resources[*].shortNames[0]}", "cop cpp op pp")
	s.get("work.karmada.io/v1alpha1").shows(short, "wk")
	s.get("work.karmada.io/v1alpha2").shows(short, "crb rb")
	s.get("work.karmada.io").shows("{.preferredVersion.version}", "v1alpha2")
}

func TestAClientThatPrefersProtobufIsAnsweredInJSON(t *testing.T) {
	s := newServer(t)
	s.create(policies, policy).succeeds()
	protobuf, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	options, err := runtime.Encode(protobuf.Serializer, &metav1.DeleteOptions{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}})
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{"Content-Type": {protobuf.MediaType}, "Accept": {protobuf.MediaType + ", application/json"}}
	s.do(http.MethodDelete, policies, header, bytes.NewReader(options)).shows("{.items[*].metadata.name}", "p")
	s.get(policies+"/p").fails(http.StatusNotFound, "not found")
}

func TestTheFleetIsStoredOnceAndNeitherCreatedNorDeleted(t *testing.T) {
	s := newServer(t)
	const version = "fleet.skein.dev/v1alpha1"
	for range 2 {
		uid, err := EnsureFleet(t.Context(), s.groups)
		if err != nil || uid == "" {
			t.Fatalf("got %q, %v", uid, err)
		}
		s.get(version+"/fleets").shows("{.items[*].metadata['name','uid']}", "default "+string(uid))
	}
	s.get(version).shows("{.resources[?(@.name=='fleets')].verbs[*]}", "get list patch update watch")
	s.patch(version+"/fleets/default", "spec: {namespacesWithoutTenant: Some}").fails(http.StatusUnprocessableEntity, "NoClusters")
	s.patch(version+"/fleets/default", "spec: {namespacesWithoutTenant: NoClusters}").shows("{.spec.namespacesWithoutTenant}", "NoClusters")
	s.do(http.MethodPatch, version+"/fleets/other?fieldManager=test", http.Header{"Content-Type": {"application/apply-patch+yaml"}},
		strings.NewReader("{apiVersion: "+version+", kind: Fleet, metadata: {name: other}}")).fails(http.StatusNotFound, "other")
	if err := HoldFleet(t.Context(), s.groups); err != nil {
		t.Fatal(err)
	}
	s.get(version+"/fleets/default").shows("{.status.conditions[*]['type','status']}", "DeletionsHeld True")
	s.do(http.MethodDelete, version+"/fleets/default", http.Header{}, nil).fails(http.StatusMethodNotAllowed, "")
}

func TestATenantMustSayWhoseItIsAndWhichClustersItGives(t *testing.T) {
	s := newServer(t)
	const tenants = "fleet.skein.dev/v1alpha1/tenants"
	for spec, field := range map[string]string{
		"{clusters: {}}":                     "spec.namespaces",
		"{namespaces: [a]}":                  "{} for every cluster",
		"{namespaces: [A_], clusters: {}}":   "spec.namespaces[0]",
		"{namespaces: [a, a], clusters: {}}": "spec.namespaces[1]",
		"{namespaceSelector: {matchExpressions: [{key: a, operator: In}]}, clusters: {}}": "spec.namespaceSelector",
		"{namespaces: [a], clusters: {expression: '1 +'}}":                                "spec.clusters.expression",
	} {
		s.create(tenants, "metadata: {name: a}, spec: "+spec).fails(http.StatusUnprocessableEntity, field)
	}
	s.create(tenants, "metadata: {name: a}, spec: {namespaceSelector: {}, clusters: {}}").shows("{.spec}", `{"clusters":{},"namespaceSelector":{}}`)
}
