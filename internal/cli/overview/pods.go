package overview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// MaxPods is how many of a workload's pods are listed.
const MaxPods = 200

// Pods are one workload's pods in all members.
type Pods struct {
	// Rows has at most MaxPods of the Total, and begins with those that are not well.
	Rows  []Pod `json:"rows"`
	Total int   `json:"total"`
	// Warnings are the server's words on members whose pods may be missing or out of date.
	Warnings []string `json:"warnings,omitempty"`
}

// A Pod is a row of `kubectl get pods` on the fleet endpoint.
type Pod struct {
	Name string `json:"name"`
	// Cluster is empty for a Pod template, which stands for all of its copies.
	Cluster  string   `json:"cluster,omitempty"`
	Severity Severity `json:"severity"`
	State    string   `json:"state"`
	Ready    string   `json:"ready"`
	Restarts string   `json:"restarts"`
	Age      string   `json:"age"`
}

// PodsOf picks a template's pods from the table of its namespace's, in which each row has its pod's metadata.
func PodsOf(key template.Key, table *metav1.Table, warnings []string) (*Pods, error) {
	rows := []Pod{}
	for _, row := range table.Rows {
		var pod metav1.PartialObjectMetadata
		if err := json.Unmarshal(row.Object.Raw, &pod); err != nil {
			return nil, fmt.Errorf("reading the table of pods: %w", err)
		}
		if !descends(&pod, key) {
			continue
		}
		cell := func(column string) string {
			i := slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == column })
			if i < 0 || i >= len(row.Cells) {
				return ""
			}
			return fmt.Sprint(row.Cells[i])
		}
		state, ready := cell("Status"), cell("Ready")
		rows = append(rows, Pod{
			Name: pod.Name, Cluster: pod.Labels[fleetv1alpha1.ClusterLabel], Severity: podSeverity(state, ready),
			State: state, Ready: ready, Restarts: cell("Restarts"), Age: cell("Age"),
		})
	}
	slices.SortFunc(rows, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
	})
	return &Pods{Rows: rows[:min(len(rows), MaxPods)], Total: len(rows), Warnings: warnings}, nil
}

// descends reports whether a pod in the template's namespace is that template, or is owned by it. The fleet names a Deployment's
// ReplicaSet after the Deployment and the hash that its pods have, so the ReplicaSets need not be read.
func descends(pod metav1.Object, key template.Key) bool {
	if key.GroupKind() == (schema.GroupKind{Kind: "Pod"}) {
		return pod.GetName() == key.Name
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return false
	}
	owning := template.NewKey(owner.APIVersion, owner.Kind, key.Namespace, owner.Name)
	hash, hashed := pod.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
	if name, ok := strings.CutSuffix(owner.Name, "-"+hash); hashed && ok && owning.Group == appsv1.GroupName && owning.Kind == "ReplicaSet" {
		return key == owning || key == template.Key{Group: appsv1.GroupName, Kind: "Deployment", Namespace: key.Namespace, Name: name}
	}
	return key == owning
}

// podSeverity judges by kubectl's columns, in which any state but a few is the reason of a failure.
func podSeverity(state, ready string) Severity {
	have, want, _ := strings.Cut(ready, "/")
	step, initializing := strings.CutPrefix(state, "Init:")
	switch {
	case state == "Completed", state == "Succeeded", state == "Running" && have == want:
		return OK
	case slices.Contains([]string{"Pending", "ContainerCreating", "PodInitializing", "SchedulingGated", "Terminating"}, state),
		initializing && strings.Contains(step, "/"):
		return Info
	}
	return Warning
}
