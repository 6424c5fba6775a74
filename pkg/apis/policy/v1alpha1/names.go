package v1alpha1

// DefaultSchedulerName is the schedulerName under which Skein schedules a template itself.
const DefaultSchedulerName = "default-scheduler"

// MaxListedTemplates is the most entries in each of a PropagationStatus's lists.
const MaxListedTemplates = 50

// The condition of a propagation policy, and its reasons.
const (
	ConditionMatched        = "Matched"
	ReasonTemplatesMatch    = "TemplatesMatch"
	ReasonNoTemplateMatches = "NoTemplateMatches"

	ConditionReady          = "Ready"
	ReasonTemplatesReady    = "TemplatesReady"
	ReasonTemplatesNotReady = "TemplatesNotReady"
)

// The keys of a FieldSelector.
const (
	FieldProvider = "provider"
	FieldRegion   = "region"
	FieldZone     = "zone"
)

// SkipAutoPropagationLabel is set to "true" on a namespace to keep it from being created in every member.
const SkipAutoPropagationLabel = "namespace.karmada.io/skip-auto-propagation"

// Annotations on a binding, which name the policy that claims its template.
const (
	PropagationPolicyNameAnnotation        = "propagationpolicy.karmada.io/name"
	PropagationPolicyNamespaceAnnotation   = "propagationpolicy.karmada.io/namespace"
	ClusterPropagationPolicyNameAnnotation = "clusterpropagationpolicy.karmada.io/name"
)

// Annotations on a Work, which list the override policies that shaped its manifest.
const (
	AppliedOverridesAnnotation        = "policy.karmada.io/applied-overrides"
	AppliedClusterOverridesAnnotation = "policy.karmada.io/applied-cluster-overrides"
)
