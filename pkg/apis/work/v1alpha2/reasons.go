package v1alpha2

// The values of an AggregatedStatusItem's appliedReason.
const (
	// AppliedReasonPending means that the copy is on its way.
	AppliedReasonPending = "Pending"
	// AppliedReasonUnreachable means that the cluster is not ready. It is given even if the copy was applied before that.
	AppliedReasonUnreachable = "Unreachable"
	// AppliedReasonSuspended means that an edit waits because dispatching to the cluster is suspended.
	AppliedReasonSuspended = "Suspended"
	// AppliedReasonHeld means that a rollout keeps the cluster at an earlier revision.
	AppliedReasonHeld = "Held"
	// AppliedReasonFrozen means that an edit waits because no policy claims the template.
	AppliedReasonFrozen = "Frozen"
	// AppliedReasonBlocked means that the copy waits for a dependency or an override policy.
	AppliedReasonBlocked = "Blocked"
	// AppliedReasonOutsideTenant means that the cluster is not one that the template's namespace may use.
	AppliedReasonOutsideTenant = "OutsideTenant"
	// AppliedReasonOverrideFailed means that the copy could not be rendered.
	AppliedReasonOverrideFailed = "OverrideFailed"
	// AppliedReasonFailed means that the member refused the copy.
	AppliedReasonFailed = "Failed"
	// AppliedReasonDrifted means that the copy was changed in the member, and is left so.
	AppliedReasonDrifted = "Drifted"
)

// The values of healthReason that Skein makes itself. Any other is the reason of one of the copy's pods, such as
// ImagePullBackOff, CrashLoopBackOff, OOMKilled or Unschedulable.
const (
	// HealthReasonProgressing means that the copy is not ready, and that nothing says it will not become so.
	HealthReasonProgressing = "Progressing"
	// HealthReasonFailed means that the copy's own status reports a failure.
	HealthReasonFailed = "Failed"
	// HealthReasonTerminating means that the copy is being deleted in its member, or has been.
	HealthReasonTerminating = "Terminating"
	// HealthReasonOutdated means that the copy works, but that an edit of its template, or of one that it refers to, has not
	// reached its cluster.
	HealthReasonOutdated = "Outdated"
	// HealthReasonDependency means that something which the copy refers to cannot be applied in its cluster.
	HealthReasonDependency = "DependencyNotApplied"
)
