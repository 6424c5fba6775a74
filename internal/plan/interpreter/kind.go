package interpreter

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Kind answers every question whose answer depends on a template's kind.
//
// Prune, SetReplicas and Retain edit their first object, which must be the caller's own copy.
// Nothing else that a method is given is changed.
type Kind interface {
	// Replicas returns the template's replicas and what each needs, or nil for a kind that has no replicas to divide.
	Replicas(ctx context.Context, template *unstructured.Unstructured) (*Replicas, error)

	// Prune removes the fields of this kind that must not be sent to a member.
	Prune(ctx context.Context, obj *unstructured.Unstructured) error

	// WithDefaults returns an object with the defaults that the fleet gives this kind.
	WithDefaults(obj map[string]any) (map[string]any, error)

	// SetReplicas sets obj's replicas to the cluster's share. It leaves obj unchanged if shares omits the cluster.
	SetReplicas(ctx context.Context, obj *unstructured.Unstructured, cluster string, shares []workv1alpha2.TargetCluster) error

	// Retain copies into desired what the member controls, so that a forced apply does not reset it.
	Retain(ctx context.Context, desired, live *unstructured.Unstructured) error

	// Reflect returns the part of a copy's status that is worth carrying to the hub, or nil.
	Reflect(ctx context.Context, live *unstructured.Unstructured) (*runtime.RawExtension, error)

	// Health judges a member's copy.
	Health(ctx context.Context, live *unstructured.Unstructured) (Verdict, error)

	// Started returns how many of a share's replicas already have a pod, or no longer need one,
	// going by a status from Reflect, which may be nil. The rest of the share is still reserved.
	// It never waits for a script or a webhook.
	Started(ctx context.Context, share int32, status *runtime.RawExtension) (int32, error)

	// RunFailed reports whether a status from Reflect, which may be nil, is that of an operator's job that has failed. Moving such
	// a copy would run it again.
	RunFailed(status *runtime.RawExtension) bool

	// Aggregate returns the template's new status, or nil if the kind's status is not aggregated.
	// At rest the result is deeply equal to the status that the template already has.
	Aggregate(ctx context.Context, in Aggregation) (map[string]any, error)

	// Dependencies returns the objects that the template needs beside it, sorted and without repeats.
	Dependencies(ctx context.Context, template *unstructured.Unstructured) ([]Dependency, error)

	// Scripted reports whether Replicas or Dependencies calls a script or a webhook.
	Scripted() bool

	// Customized reports whether any operation does.
	Customized() bool

	// CRD returns the name of the fleet's CRD that defines the kind, or "".
	CRD() string

	// Retention returns a string that changes whenever the rules of Retain change, so that the copies are applied again.
	Retention() string
}

var (
	// ErrCustomization is wrapped by the error of a script or a webhook. It is safe to show.
	ErrCustomization = errors.New("customization failed")
)

// Replicas is the divisible part of a template.
type Replicas struct {
	Count int32
	// Requirements is what one replica asks of a node, or nil if it asks nothing.
	Requirements *workv1alpha2.ReplicaRequirements
	// Components describe a template with several kinds of pod, in place of the other two fields. Such a template is not
	// divided.
	Components []workv1alpha2.Component
	// Undeclared says that only Skein's knowledge of the kind gives Count, and not the CRD.
	Undeclared bool `json:",omitempty"`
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

// Key returns the dependency's key, which has no name if the dependency has a selector.
func (d Dependency) Key() template.Key {
	return template.NewKey(d.APIVersion, d.Kind, d.Namespace, d.Name)
}

// Aggregation is all that a template's status is computed from.
type Aggregation struct {
	// Template includes its current status, because some status fields may never move backwards.
	Template *unstructured.Unstructured
	Mode     Mode
	// Placed says that the template's present replicas are all scheduled.
	Placed bool
	// Stalled, unless it is empty, says why the rollout of the template has failed.
	Stalled string
	// Hook says that a tool waits for the template to finish before it goes on with a release.
	Hook bool
	// Reports has one entry, in any order, for each cluster that should have a copy.
	Reports []Report
	// Judge, if it is set, tells which of a custom resource's unhealthy copies have failed, in place of the general rules.
	Judge func(*unstructured.Unstructured) Verdict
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
	// Fresh says that the copy was created so recently that its controller may not have written a status yet.
	Fresh bool
	// Applied, AppliedMessage and Health are as the binding shows them.
	Applied        bool
	AppliedMessage string
	Health         workv1alpha2.ResourceHealth
}
