package clusterstatus

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/runtime/member"
	"github.com/skein-dev/skein/internal/model/agent"
)

const (
	// oldestMinor is the first Kubernetes version with an at-least label. These labels exist because a label selector cannot
	// compare versions.
	oldestMinor = 25

	topologyInterval = 10 * time.Minute
	topologySamples  = 5
)

// A family is a group of fact labels that come from one source, and share a prefix.
type family struct {
	prefix string
	// facts has the values, by the part of the label's name after the prefix.
	facts map[string]string
	// complete is true if any fact of the family that is missing from facts is known to be false.
	complete bool
}

// withFacts returns labels with the facts that were observed. An earlier fact is removed only if it is known to be false, since
// policies select by facts, and a cluster that loses one loses its workloads.
func withFacts(labels map[string]string, seen observation) map[string]string {
	updated := map[string]string{}
	maps.Copy(updated, labels)
	maps.DeleteFunc(updated, func(key, _ string) bool { return strings.HasPrefix(key, agent.FactPrefix) })
	for _, f := range []family{
		versionFacts(seen.version),
		nodeFacts("runtime-", seen.nodes, runtimeOf),
		nodeFacts("arch-", seen.nodes, func(node *corev1.Node) string { return node.Status.NodeInfo.Architecture }),
		{prefix: "topology-manager-policy", facts: map[string]string{"": seen.topology}, complete: seen.topology != ""},
	} {
		prefix := agent.FactPrefix + f.prefix
		for key, value := range labels {
			if !f.complete && strings.HasPrefix(key, prefix) {
				updated[key] = value
			}
		}
		for name, value := range f.facts {
			// Names and values come from the member. An invalid one is skipped, so that the whole write is not refused.
			if value != "" && len(validation.IsQualifiedName(prefix+name)) == 0 && len(validation.IsValidLabelValue(value)) == 0 {
				updated[prefix+name] = value
			}
		}
	}
	return updated
}

func versionFacts(reported string) family {
	f := family{prefix: "kubernetes-"}
	v, err := version.ParseGeneric(reported)
	if err != nil {
		return f
	}
	f.facts, f.complete = map[string]string{"version": fmt.Sprintf("%d.%d", v.Major(), v.Minor())}, true
	for minor := uint(oldestMinor); minor <= min(v.Minor(), oldestMinor+100); minor++ {
		f.facts[fmt.Sprintf("at-least-%d.%d", v.Major(), minor)] = "true"
	}
	return f
}

// nodeFacts returns a fact for each value that any node reports. The family is complete once a node that takes pods has reported,
// and no node that is still starting has yet to. Otherwise the nodes may be in the middle of being replaced.
func nodeFacts(prefix string, nodes []*corev1.Node, valueOf func(*corev1.Node) string) family {
	facts := map[string]string{}
	var working, starting bool
	for _, node := range nodes {
		if value := valueOf(node); value != "" {
			facts[value] = "true"
			working = working || nodeReady(node) && !node.Spec.Unschedulable
		} else if !nodeReady(node) {
			starting = true
		}
	}
	return family{prefix: prefix, facts: facts, complete: working && !starting}
}

func runtimeOf(node *corev1.Node) string {
	runtime, _, _ := strings.Cut(node.Status.NodeInfo.ContainerRuntimeVersion, "://")
	return runtime
}

// kubelets can be asked for their configuration.
type kubelets interface {
	TopologyManagerPolicy(ctx context.Context, node string) (string, error)
}

var _ kubelets = (*member.Member)(nil)

// topology remembers the kubelets' topology-manager policy, which no API object states.
type topology struct {
	value string
	asked time.Time
}

// policy returns what a sample of the kubelets says: their policy, "mixed", or "" if none can be read.
func (t *topology) policy(ctx context.Context, from kubelets, nodes []*corev1.Node, now time.Time) string {
	nodes = slices.DeleteFunc(slices.SortedFunc(slices.Values(nodes), byName), func(node *corev1.Node) bool {
		return !nodeReady(node) || node.Status.DaemonEndpoints.KubeletEndpoint.Port == 0
	})
	if len(nodes) == 0 || now.Sub(t.asked) < topologyInterval {
		return t.value
	}
	t.asked = now
	var policies []string
	for group := range slices.Chunk(nodes, (len(nodes)+topologySamples-1)/topologySamples) {
		policy, err := from.TopologyManagerPolicy(ctx, group[0].Name)
		if err != nil || policy == "" {
			klog.FromContext(ctx).V(2).Info("A kubelet's configuration cannot be read", "node", group[0].Name, "err", err)
			return t.value
		}
		policies = append(policies, policy)
	}
	t.value = policies[0]
	if len(slices.Compact(policies)) > 1 {
		t.value = "mixed"
	}
	return t.value
}
