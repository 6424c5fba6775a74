package kinds

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Kind answers every question whose answer depends on a template's kind.
//
// Prune, SetReplicas and Retain edit their first object, which must be the caller's own copy.
// Nothing else that a method is given is changed.
type Kind interface {
	// Replicas returns what there is to divide, or nil for a kind that goes whole to each cluster.
	Replicas(ctx context.Context, template *unstructured.Unstructured) (*Replicas, error)

	// Prune removes the fields of this kind that must not travel to a member.
	Prune(ctx context.Context, obj *unstructured.Unstructured) error

	// SetReplicas cuts obj down to the cluster's share. It leaves obj whole if shares omits the cluster.
	SetReplicas(ctx context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error

	// Retain copies into desired what the member controls, so that a forced apply does not reset it.
	Retain(ctx context.Context, desired, live *unstructured.Unstructured) error

	// Reflect returns the part of a copy's status that is worth carrying to the hub, or nil.
	Reflect(ctx context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error)

	// Health reports whether a member's copy is healthy.
	Health(ctx context.Context, live *unstructured.Unstructured) (bool, error)

	// Started returns how many of a share's replicas already have a pod, or no longer need one,
	// going by a status from Reflect, which may be nil. The rest of the share is in flight.
	// It never waits for a script or a webhook.
	Started(ctx context.Context, share int32, status *runtime.RawExtension) (int32, error)

	// Aggregate returns the template's new status, or nil if the kind's status is not aggregated.
	// At rest the result is deeply equal to the status that the template already has.
	Aggregate(ctx context.Context, in Aggregation) (map[string]any, error)

	// Dependencies returns the objects that the template needs beside it, sorted and without repeats.
	Dependencies(ctx context.Context, template *unstructured.Unstructured) ([]Dependency, error)

	// CRD returns the name of the fleet's CRD that defines the kind, or "".
	CRD() string

	// Retention returns a text that changes when the rules of Retain do, so that copies are written again.
	Retention() string
}

var (
	// ErrCustomization is wrapped by the error of a script or a webhook. It is safe to show.
	ErrCustomization = errors.New("customization failed")
	// ErrPending means that a script, a webhook or a member's first list has yet to answer. Change nothing, and ask again soon.
	ErrPending = errors.New("an answer has yet to come")
)

// Replicas is the divisible part of a template.
type Replicas struct {
	Count int32
	// Requirements is what one replica asks of a node, or nil if it asks nothing.
	Requirements *workv1alpha2.ReplicaRequirements
	// Components describe a template with several kinds of pod, in place of the other two fields. It goes whole.
	Components []workv1alpha2.Component
}

// Dependency names an object that a template refers to.
type Dependency struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	// Selector chooses objects by their labels, where there is no Name.
	Selector string `json:"labelSelector,omitempty"`
}

// Aggregation is all that a template's status is computed from.
type Aggregation struct {
	// Template carries its present status, since some of a status may never move backwards.
	Template *unstructured.Unstructured
	Mode     Mode
	// Placed says that the template's present replicas are all scheduled.
	Placed bool
	// Reports has one entry, in any order, for each cluster that should hold a copy.
	Reports []Report
}

// Report is what the hub knows of one cluster's copy.
type Report struct {
	Cluster string
	// Replicas is the cluster's share.
	Replicas int32
	// Status comes from Reflect. It is nil if the cluster has not reported, or cannot be reached.
	Status *runtime.RawExtension
	// Generation is the copy's metadata.generation when Status was read.
	Generation int64
	// Current says that the copy was applied from the template's present content and share.
	Current bool
	// Fresh says that the copy was made so lately that its controller may not have written a status yet.
	Fresh bool
	// Applied, AppliedMessage and Health are as the binding shows them.
	Applied        bool
	AppliedMessage string
	Health         workv1alpha2.ResourceHealth
}
