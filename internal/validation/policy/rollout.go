package policy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/validation/check"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Limits on a rollout policy.
const (
	// MaxStages is the most stages.
	MaxStages = 32
	// MaxRevisionHistory is the highest revisionHistoryLimit.
	MaxRevisionHistory = 100
)

// ValidateRollout checks a rollout policy of either scope.
func ValidateRollout(policy fleetv1alpha1.Rollout) field.ErrorList {
	spec, stages := policy.GetSpec(), specPath.Child("stages")
	if errs := validateSize(spec); len(errs) > 0 {
		return errs
	}
	errs := slices.Concat(
		check.Name(policy),
		validateSelectors(spec.ResourceSelectors, policy.GetNamespace()),
		forbidHostObjects(spec.ResourceSelectors),
		validateList(stages, spec.Stages, MaxStages, validateStage),
		check.Unique(stages, spec.Stages, func(s *fleetv1alpha1.RolloutStage) string { return s.Name }),
		check.Enum(specPath.Child("onFailure"), spec.OnFailure, fleetv1alpha1.FailureHalt, fleetv1alpha1.FailureRollback),
	)
	if len(spec.ResourceSelectors) == 0 {
		errs = append(errs, field.Required(selectorsPath, "list at least one, such as {apiVersion: apps/v1, kind: Deployment}"))
	}
	if len(spec.Stages) == 0 {
		errs = append(errs, field.Required(stages, "list at least one, such as {name: canary, clusters: {clusterNames: [member1]}}"))
	}
	if limit := *spec.RevisionHistoryLimit; limit < 1 || limit > MaxRevisionHistory {
		errs = append(errs, field.Invalid(specPath.Child("revisionHistoryLimit"), limit, validation.InclusiveRangeError(1, MaxRevisionHistory)))
	}
	return errs
}

func validateStage(path *field.Path, stage *fleetv1alpha1.RolloutStage) field.ErrorList {
	return slices.Concat(
		check.Format(path.Child("name"), stage.Name, validation.IsDNS1123Label),
		ValidateAffinity(path.Child("clusters"), stage.Clusters),
		check.AtLeast(path.Child("soakSeconds"), stage.SoakSeconds, 0),
		check.AtLeast(path.Child("deadlineSeconds"), stage.DeadlineSeconds, 1),
		validateClusterCount(path.Child("maxConcurrent"), *stage.WithDefaults().MaxConcurrent),
		validateChecks(path.Child("checks"), stage.Checks),
		validateWindow(path.Child("window"), stage.Window),
	)
}

// RolloutWarnings names the fields of a valid rollout policy that have no effect.
func RolloutWarnings(policy fleetv1alpha1.Rollout) []string {
	spec := policy.GetSpec()
	warnings := selectorWarnings(spec.ResourceSelectors)
	if i := slices.IndexFunc(spec.Stages, func(s fleetv1alpha1.RolloutStage) bool { return s.Clusters == nil }); i >= 0 && i+1 < len(spec.Stages) {
		warnings = append(warnings, fmt.Sprintf("%s: matches no cluster, since stage %s sets no clusters and so takes them all",
			specPath.Child("stages").Index(i+1), spec.Stages[i].Name))
	}
	return warnings
}

// ValidateRolloutStatus checks the status of a rollout policy of either scope.
func ValidateRolloutStatus(status *fleetv1alpha1.RolloutStatus) field.ErrorList {
	path := field.NewPath("status")
	return slices.Concat(
		check.AtLeast(path.Child("goodRevision"), &status.GoodRevision, 0),
		check.AtLeast(path.Child("revision"), &status.Revision, status.GoodRevision),
		metavalidation.ValidateConditions(status.Conditions, path.Child("conditions")),
	)
}

// ValidateApprovals checks the approvals that an update has appended to those in old, and its request for an undo.
func ValidateApprovals(policy, old fleetv1alpha1.Rollout) field.ErrorList {
	var needApproval []string
	for _, stage := range old.GetSpec().Stages {
		if ptr.Deref(stage.RequireApproval, false) {
			needApproval = append(needApproval, stage.Name)
		}
	}
	var errs field.ErrorList
	path, newest := field.NewPath("status", "approvals"), old.GetStatus().Revision
	for _, approval := range policy.GetStatus().Approvals[len(old.GetStatus().Approvals):] {
		if approval.Revision != newest || newest == 0 {
			errs = append(errs, field.Invalid(path.Child("revision"), approval.Revision, fmt.Sprintf("only the newest revision can be approved, and that is %d", newest)))
		}
		if !slices.Contains(needApproval, approval.Stage) {
			errs = append(errs, field.Invalid(path.Child("stage"), approval.Stage, fmt.Sprintf("must be one of the stages that require approval: [%s]", strings.Join(needApproval, ", "))))
		}
	}
	return append(errs, validateUndo(policy.GetStatus().Undo, old.GetStatus())...)
}

func validateUndo(undo *fleetv1alpha1.RolloutUndo, status *fleetv1alpha1.RolloutStatus) field.ErrorList {
	var complete []int64
	for _, r := range status.History {
		if r.Phase == fleetv1alpha1.RolloutComplete && r.Revision != status.Revision {
			complete = append(complete, r.Revision)
		}
	}
	if undo == nil || slices.Contains(complete, undo.Revision) {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("status", "undo", "revision"), undo.Revision,
		fmt.Sprintf("must be an earlier revision that is kept and has completed: %v", complete))}
}

// ValidateSnapshot checks a snapshot of either scope. It quotes nothing of the content.
func ValidateSnapshot(snapshot fleetv1alpha1.Snapshot) field.ErrorList {
	spec := snapshot.GetSpec()
	set := slices.DeleteFunc([]bool{spec.Template != nil, spec.Override != nil, spec.Rollout != nil}, func(set bool) bool { return !set })
	return slices.Concat(
		check.Name(snapshot),
		check.Kind(specPath.Child("source"), spec.Source.APIVersion, spec.Source.Kind),
		check.Forbid(specPath, len(set) != 1, "set exactly one of template, override and rollout"),
	)
}

// ValidateSnapshotChange refuses every change to what was recorded.
func ValidateSnapshotChange(snapshot, old fleetv1alpha1.Snapshot) field.ErrorList {
	return check.Forbid(specPath, !equality.Semantic.DeepEqual(snapshot.GetSpec(), old.GetSpec()), "a snapshot cannot be changed: edit the template instead")
}
