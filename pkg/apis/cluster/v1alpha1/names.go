package v1alpha1

import "strings"

// The conditions of a Cluster.
const (
	ConditionReady                  = "Ready"
	ConditionCompleteAPIEnablements = "CompleteAPIEnablements"
)

// The keys of the taints that mark a member as not ready, out of reach, or cordoned.
const (
	TaintNotReady      = "cluster.karmada.io/not-ready"
	TaintUnreachable   = "cluster.karmada.io/unreachable"
	TaintUnschedulable = "cluster.karmada.io/unschedulable"
)

// TaintDraining is the key of the NoExecute taint with which `skein drain` empties a member. Skein only.
const TaintDraining = "fleet.skein.dev/draining"

// The keys of a member's credential Secret.
const (
	SecretTokenKey    = "token"
	SecretCABundleKey = "caBundle"
)

const executionNamespacePrefix = "karmada-es-"

// MaxNameLength is the longest name of a Cluster whose execution namespace still has a valid name.
const MaxNameLength = 63 - len(executionNamespacePrefix)

// ExecutionNamespace returns the namespace that contains a cluster's Works.
func ExecutionNamespace(cluster string) string {
	return executionNamespacePrefix + cluster
}

// ClusterOfNamespace returns the cluster whose execution namespace this is, or false if it is not one.
func ClusterOfNamespace(namespace string) (string, bool) {
	cluster, ok := strings.CutPrefix(namespace, executionNamespacePrefix)
	if !ok || cluster == "" {
		return "", false
	}
	return cluster, true
}
