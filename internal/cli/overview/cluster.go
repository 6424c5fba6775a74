package overview

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

const clusterKind = "Cluster"

// Cluster is a member's health and capacity.
type Cluster struct {
	Row
	Mode     clusterv1alpha1.SyncMode `json:"mode,omitempty"`
	Version  string                   `json:"version,omitempty"`
	Provider string                   `json:"provider,omitempty"`
	Region   string                   `json:"region,omitempty"`
	// Labels are KEY=VALUE, and Taints KEY[=VALUE]:EFFECT.
	Labels     []string `json:"labels,omitempty"`
	Taints     []string `json:"taints,omitempty"`
	Nodes      int32    `json:"nodes"`
	ReadyNodes int32    `json:"readyNodes"`
	// CPU is in thousandths of a core, and Memory in bytes.
	CPU    Usage `json:"cpu,omitzero"`
	Memory Usage `json:"memory,omitzero"`
	Pods   Usage `json:"pods,omitzero"`
	// Workloads counts the overview's workloads that have a copy in this cluster.
	Workloads int `json:"workloads"`
}

// Usage is what the pods on a cluster's nodes request, and what the nodes can give. It is zero if that is not known.
type Usage struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

func clusterRow(name string, status Status) Row {
	return newRow(template.Key{Group: clusterv1alpha1.GroupName, Kind: clusterKind, Name: name}, status)
}

func unreadCluster(name string) *Cluster {
	return &Cluster{Row: clusterRow(name, is(Info, "Unknown", "Only its name is known"))}
}

func clusterOf(cluster *clusterv1alpha1.Cluster) Cluster {
	c := Cluster{
		Row:  clusterRow(cluster.Name, clusterStatus(cluster)),
		Mode: cluster.Spec.SyncMode, Version: cluster.Status.KubernetesVersion, Provider: cluster.Spec.Provider, Region: cluster.Spec.Region,
	}
	switch c.State {
	case "Not ready":
		c.Next = []advice.Action{{Purpose: "To find the cause", Command: "skein doctor"}}
	case "Cordoned", "Draining":
		c.Next = []advice.Action{{Purpose: "To open it again", Command: "skein uncordon " + c.Name}}
	}
	for key, value := range cluster.Labels {
		c.Labels = append(c.Labels, key+"="+value)
	}
	slices.Sort(c.Labels)
	for _, taint := range cluster.Spec.Taints {
		c.Taints = append(c.Taints, taint.ToString())
	}
	if nodes := cluster.Status.NodeSummary; nodes != nil {
		c.Nodes, c.ReadyNodes = nodes.TotalNum, nodes.ReadyNum
	}
	if summary := cluster.Status.ResourceSummary; summary != nil {
		c.CPU, c.Memory, c.Pods = usage(summary, corev1.ResourceCPU, resource.Milli), usage(summary, corev1.ResourceMemory, 0), usage(summary, corev1.ResourcePods, 0)
	}
	return c
}

func usage(summary *clusterv1alpha1.ResourceSummary, name corev1.ResourceName, scale resource.Scale) Usage {
	used, total := summary.Allocated[name], summary.Allocatable[name]
	if total.Sign() <= 0 {
		return Usage{}
	}
	return Usage{Used: used.ScaledValue(scale), Total: total.ScaledValue(scale)}
}

func clusterStatus(cluster *clusterv1alpha1.Cluster) Status {
	ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
	apis := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionCompleteAPIEnablements)
	nodes := cluster.Status.NodeSummary
	tainted := func(key string) bool {
		return slices.ContainsFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	}
	switch {
	case ready != nil && ready.Status != metav1.ConditionTrue:
		return is(Error, "Not ready", ready.Message)
	case clustermeta.WhyNotClearing(cluster) != "":
		return waits(Warning, "Leaving", clustermeta.WhyNotClearing(cluster))
	case cluster.DeletionTimestamp != nil:
		return Status{Severity: Info, State: "Leaving"}
	case clustermeta.Unserved(cluster):
		return is(Error, "Not served", "No controller selects it, so it gets no edits and its state is not known: check the shards' --cluster-selector")
	case ready == nil:
		return unknown("Joining", "It has not reported yet")
	case clustermeta.LostData(cluster) != "":
		return is(Warning, "Data lost", clustermeta.LostData(cluster))
	case nodes != nil && nodes.ReadyNum < nodes.TotalNum:
		return is(Warning, "Degraded", fmt.Sprintf("%d of %d nodes are ready", nodes.ReadyNum, nodes.TotalNum))
	case apis != nil && apis.Status == metav1.ConditionFalse:
		return is(Warning, "Degraded", apis.Message)
	case tainted(clusterv1alpha1.TaintDraining):
		return is(Info, "Draining", "Its workloads are being moved away")
	case tainted(clusterv1alpha1.TaintUnschedulable):
		return is(Info, "Cordoned", "It is closed to new workloads")
	}
	return Status{Severity: OK, State: "Ready"}
}

func straysIn(report *workv1alpha1.Work) (names []string) {
	for _, stray := range strayreport.Copies(report) {
		if stray.LeftBy == "" {
			names = append(names, stray.String())
		}
	}
	return names
}

// withStrays adds a cluster's strays to its status, unless it has a graver trouble.
func withStrays(status Status, strays []string) Status {
	if len(strays) == 0 || status.Severity == Error {
		return status
	}
	message := fmt.Sprintf("These have the fleet's mark and no Work: %s; see `skein leftovers`", few(strays, 5))
	if status.Severity == Warning {
		return is(Warning, status.State, status.Message+"; "+message)
	}
	return is(Warning, "Has strays", message)
}
