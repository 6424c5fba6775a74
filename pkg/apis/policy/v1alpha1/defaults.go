package v1alpha1

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

const (
	defaultTolerationSeconds  int32 = 300
	defaultGracePeriodSeconds int32 = 600
	defaultHealthySeconds     int32 = 300
)

// No default is stored inside an atomic list. A GitOps tool compares such a list whole, and would find it changed for ever.
func addDefaults(scheme *runtime.Scheme) {
	for _, kind := range []Propagator{&PropagationPolicy{}, &ClusterPropagationPolicy{}} {
		scheme.AddTypeDefaultingFunc(kind, func(obj any) { defaultPropagator(obj.(Propagator)) })
	}
}

func defaultPropagator(policy Propagator) {
	spec := policy.GetSpec()
	spec.Preemption = cmp.Or(spec.Preemption, PreemptNever)
	spec.ConflictResolution = cmp.Or(spec.ConflictResolution, ConflictAbort)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, DefaultSchedulerName)
	if spec.PropagateDeps == nil && spec.SendsDependencies() {
		spec.PropagateDeps = new(true)
	}
	spec.Placement.ReplicaScheduling.setDefaults()
	if spec.Failover != nil {
		spec.Failover.SetDefaults()
	}
}

// SendsDependencies reports whether the policy sends what its templates refer to. One that selects a ServiceImport always does,
// since that is of no use without the Service and the slices that are derived from it.
func (s *PropagationSpec) SendsDependencies() bool {
	return ptr.Deref(s.PropagateDeps, false) || slices.ContainsFunc(s.ResourceSelectors, selectsServiceImport)
}

func selectsServiceImport(s ResourceSelector) bool {
	return s.Kind == "ServiceImport" && strings.HasPrefix(s.APIVersion, "multicluster.x-k8s.io/")
}

// SetDefaults fills in the unset fields that have a default. A binding's placement has them all. A policy's is stored without
// those of its spread constraints.
func (p *Placement) SetDefaults() {
	for i, c := range p.SpreadConstraints {
		p.SpreadConstraints[i] = c.WithDefaults()
	}
	p.ReplicaScheduling.setDefaults()
}

// WithDefaults returns the constraint as it takes effect.
func (c SpreadConstraint) WithDefaults() SpreadConstraint {
	if c.SpreadByLabel == "" {
		c.SpreadByField = cmp.Or(c.SpreadByField, SpreadByFieldCluster)
	}
	if ptr.Deref(c.MinGroups, 0) == 0 {
		c.MinGroups = new(int32(1))
	}
	if ptr.Deref(c.MaxGroups, 0) == 0 {
		c.MaxGroups = nil
	}
	return c
}

func (s *ReplicaSchedulingStrategy) setDefaults() {
	if s == nil {
		return
	}
	s.ReplicaSchedulingType = cmp.Or(s.ReplicaSchedulingType, ReplicaSchedulingTypeDivided)
	if s.ReplicaSchedulingType == ReplicaSchedulingTypeDivided {
		s.ReplicaDivisionPreference = cmp.Or(s.ReplicaDivisionPreference, ReplicaDivisionPreferenceWeighted)
	}
}

// SetDefaults fills in the unset fields that have a default.
func (f *FailoverBehavior) SetDefaults() {
	if a := f.Application; a != nil {
		a.DecisionConditions.TolerationSeconds = cmp.Or(a.DecisionConditions.TolerationSeconds, new(defaultTolerationSeconds))
		a.PurgeMode = cmp.Or(a.PurgeMode, PurgeModeGracefully)
		if a.PurgeMode.Canonical() == PurgeModeGracefully {
			a.GracePeriodSeconds = cmp.Or(a.GracePeriodSeconds, new(defaultGracePeriodSeconds))
		}
	}
	if c := f.Cluster; c != nil {
		c.PurgeMode = cmp.Or(c.PurgeMode, PurgeModeGracefully)
	}
	if b := f.Failback; b != nil {
		b.HealthySeconds = cmp.Or(b.HealthySeconds, new(defaultHealthySeconds))
	}
}
