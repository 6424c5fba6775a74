package clusterstatus

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/kube/apicatalog"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

const nodes = `
- metadata: {name: b, labels: {kubernetes.io/hostname: b, disk: ssd}}
  status: &healthy
    allocatable: {cpu: "8", pods: "10"}
    conditions: [{type: Ready, status: "True"}]
    daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
    nodeInfo: {architecture: amd64, containerRuntimeVersion: "containerd://2.1"}
- metadata: {name: a, labels: {kubernetes.io/hostname: a, disk: ssd}}
  status: *healthy
- metadata: {name: tainted, labels: {disk: ssd}}
  spec: {taints: [{key: gpu, effect: NoSchedule}]}
  status: *healthy
- metadata: {name: cordoned}
  spec: {unschedulable: true}
  status: *healthy
- metadata: {name: down}
  status: {allocatable: {cpu: "8", pods: "10"}, nodeInfo: {architecture: arm64, containerRuntimeVersion: "not a name://1"}}`

func TestCapacityIsReportedByNodeForThoseThatTakePods(t *testing.T) {
	// Of the waiting pods, only the first two could run on any node.
	demand := parse[member.Demand](t, `
ByNode: {a: {cpu: "2", pods: "1"}, b: {cpu: "9", pods: "1"}}
Waiting:
- {Count: 2, Requirements: {resourceRequest: {cpu: 250m, pods: "1"}}}
- {Count: 1, Requirements: {resourceRequest: {cpu: "100", pods: "1"}}}
- {Count: 1, Requirements: {resourceRequest: {cpu: "4", pods: "1"}, nodeClaim: {nodeSelector: {disk: tape}}}}`)
	var got clusterv1alpha1.ClusterStatus
	got.NodeSummary, got.ResourceSummary, got.NodePools = capacity(parse[[]*corev1.Node](t, nodes), demand)

	want := parse[clusterv1alpha1.ClusterStatus](t, `
nodeSummary: {totalNum: 5, readyNum: 4}
resourceSummary: {allocatable: {cpu: "40", pods: "50"}, allocated: {cpu: "11", pods: "2"}, allocating: {cpu: 500m, pods: "4"}}
nodePools:
- labels: {disk: ssd}
  largest: {cpu: "8", pods: "10"}
  nodes: [{hostname: a, free: {cpu: "6", pods: "9"}}, {hostname: b, free: {pods: "9"}}]
- labels: {disk: ssd}
  largest: {cpu: "8", pods: "10"}
  taints: [{key: gpu, effect: NoSchedule}]
  nodes: [{hostname: tainted, free: {cpu: "8", pods: "10"}}]`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFactsReplaceEarlierFactsAndLeaveOtherLabels(t *testing.T) {
	got := withFacts(map[string]string{"tier": "gold", agent.FactPrefix + "runtime-docker": "true"},
		observation{version: "v1.26.3-eks-1", nodes: parse[[]*corev1.Node](t, nodes), topology: "single-numa-node"})
	want := map[string]string{
		"tier":                                  "gold",
		agent.FactPrefix + "kubernetes-version": "1.26",
		agent.FactPrefix + "kubernetes-at-least-1.25": "true",
		agent.FactPrefix + "kubernetes-at-least-1.26": "true",
		agent.FactPrefix + "runtime-containerd":       "true",
		agent.FactPrefix + "arch-amd64":               "true",
		agent.FactPrefix + "arch-arm64":               "true",
		agent.FactPrefix + "topology-manager-policy":  "single-numa-node",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFactGoesOnlyWhenItIsKnownToBeFalse(t *testing.T) {
	const (
		ready   = `conditions: [{type: Ready, status: "True"}]`
		old     = `nodeInfo: {architecture: amd64, containerRuntimeVersion: "docker://1"}`
		next    = `nodeInfo: {architecture: arm64, containerRuntimeVersion: "containerd://2"}`
		working = `{status: {` + ready + `, ` + next + `}}`

		before = "arch-amd64 runtime-docker"
		both   = "arch-amd64 arch-arm64 runtime-containerd runtime-docker"
		after  = "arch-arm64 runtime-containerd"
	)
	earlier := withFacts(nil, observation{version: "v1.25.0", topology: "restricted", nodes: parse[[]*corev1.Node](t, `[{status: {`+ready+`, `+old+`}}]`)})
	for name, c := range map[string]struct{ nodes, want string }{
		"no nodes":                        {`[]`, before},
		"a node that has not reported":    {`[{}]`, before},
		"a ready one that has not":        {`[{status: {` + ready + `}}]`, before},
		"a runtime that does not answer":  {`[{status: {` + ready + `, nodeInfo: {architecture: amd64, containerRuntimeVersion: "://Unknown"}}}]`, before},
		"a new node that is not ready":    {`[{status: {` + next + `}}]`, both},
		"only a cordoned node":            {`[{spec: {unschedulable: true}, status: {` + ready + `, ` + next + `}}]`, both},
		"one pool up and one starting":    {`[` + working + `, {}]`, both},
		"the old pool cordoned and down":  {`[` + working + `, {spec: {unschedulable: true}, status: {` + old + `}}]`, both},
		"the replacement is over":         {`[` + working + `]`, after},
		"beside a node that is down":      {`[` + working + `, {status: {` + next + `}}]`, after},
		"beside one that will never tell": {`[` + working + `, {status: {` + ready + `}}]`, after},
	} {
		// The version and the topology policy are unknown too, as the policy is after a restart.
		got := withFacts(earlier, observation{nodes: parse[[]*corev1.Node](t, c.nodes)})
		want := map[string]string{agent.FactPrefix + "kubernetes-version": "1.25", agent.FactPrefix + "topology-manager-policy": "restricted"}
		for fact := range strings.FieldsSeq("kubernetes-at-least-1.25 " + c.want) {
			want[agent.FactPrefix+fact] = "true"
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

type policies func(node string) (string, error)

func (p policies) TopologyManagerPolicy(_ context.Context, node string) (string, error) {
	return p(node)
}

func TestTheTopologyPolicyIsAskedSeldomAndSurvivesAFailure(t *testing.T) {
	alike := policies(func(string) (string, error) { return "restricted", nil })
	unlike := policies(func(node string) (string, error) { return node, nil })
	mute := policies(func(string) (string, error) { return "", errors.New("forbidden") })

	var state topology
	now := time.Now()
	for i, step := range []struct {
		after    time.Duration
		kubelets policies
		want     string
	}{{0, mute, ""}, {topologyInterval, alike, "restricted"}, {time.Minute, unlike, "restricted"}, {topologyInterval, mute, "restricted"}, {topologyInterval, unlike, "mixed"}} {
		now = now.Add(step.after)
		if got := state.policy(t.Context(), step.kubelets, parse[[]*corev1.Node](t, nodes), now); got != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestAGroupThatDoesNotAnswerKeepsWhatItLastServed(t *testing.T) {
	apis := apicatalog.NewAPIs(
		parse[[]*metav1.APIGroup](t, `[{name: apps, versions: [{groupVersion: apps/v1, version: v1}]}]`),
		parse[[]*metav1.APIResourceList](t, `[{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}, {name: deployments/scale, kind: Scale}]}]`),
		map[schema.GroupVersion]error{{Group: "silent.example", Version: "v1"}: errors.New("no answer")})
	got := enablements(apis, parse[[]clusterv1alpha1.APIEnablement](t, `[{groupVersion: silent.example/v1}, {groupVersion: removed.example/v1}]`))

	want := parse[[]clusterv1alpha1.APIEnablement](t, `[{groupVersion: apps/v1, resources: [{name: deployments, kind: Deployment}]}, {groupVersion: silent.example/v1}]`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
