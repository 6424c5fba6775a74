package overview

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Rollout is how far a rollout policy's newest revision has come.
type Rollout struct {
	Row
	Revision int64 `json:"revision,omitempty"`
	// GoodRevision is the last that passed every stage.
	GoodRevision int64   `json:"goodRevision,omitempty"`
	Stages       []Stage `json:"stages,omitempty"`
	// Notes are about the policy itself, such as a stage that matches no cluster.
	Notes []string `json:"notes,omitempty"`

	policy fleetv1alpha1.Rollout
}

// Stage is one stage of a rollout.
type Stage struct {
	Name string `json:"name"`
	Status
	// ApprovedBy let the newest revision into the stage, at ApprovedAt.
	ApprovedBy string         `json:"approvedBy,omitempty"`
	ApprovedAt metav1.Time    `json:"approvedAt,omitzero"`
	Clusters   []StageCluster `json:"clusters,omitempty"`
}

// StageCluster is one cluster's part in a stage.
type StageCluster struct {
	Name string `json:"name"`
	// Revision is the one that the cluster is sent now. After a rollback, Status is still about the one that failed.
	Revision int64 `json:"revision,omitempty"`
	Status
}

var rolloutPhases = map[fleetv1alpha1.RolloutPhase]Status{
	fleetv1alpha1.RolloutProgressing:      {Severity: Info, State: "Progressing"},
	fleetv1alpha1.RolloutAwaitingApproval: {Severity: Warning, State: "Needs approval", Waits: true},
	fleetv1alpha1.RolloutPaused:           {Severity: Info, State: "Paused", Waits: true},
	fleetv1alpha1.RolloutComplete:         {Severity: OK, State: "Complete"},
	fleetv1alpha1.RolloutBlocked:          {Severity: Error, State: "Blocked"},
	fleetv1alpha1.RolloutHalted:           {Severity: Error, State: "Halted"},
	fleetv1alpha1.RolloutRolledBack:       {Severity: Error, State: "Rolled back"},
}

func rolloutKey(policy fleetv1alpha1.Rollout) template.Key {
	key := template.Key{Group: fleetv1alpha1.GroupName, Kind: "RolloutPolicy", Namespace: policy.GetNamespace(), Name: policy.GetName()}
	if key.Namespace == "" {
		key.Kind = "ClusterRolloutPolicy"
	}
	return key
}

func rolloutOf(policy fleetv1alpha1.Rollout) *Rollout {
	status := policy.GetStatus()
	phase, known := rolloutPhases[status.Phase]
	r := &Rollout{Row: newRow(rolloutKey(policy), phase), Revision: status.Revision, GoodRevision: status.GoodRevision, policy: policy}
	r.Message, r.Next = rollout.Standing(policy)
	if !known || phase.Severity == OK && status.ObservedGeneration < policy.GetGeneration() {
		r.Status = unknown("Pending", notActedOn)
	}
	for _, stage := range policy.GetSpec().Stages {
		r.Stages = append(r.Stages, stageOf(stage.Name, status, phase))
	}
	if last := stageOf(fleetv1alpha1.LastStage, status, phase); len(last.Clusters) > 0 {
		r.Stages = append(r.Stages, last)
	}
	for _, c := range status.Conditions {
		if c.Type != fleetv1alpha1.RolloutConditionReady && c.Type != fleetv1alpha1.RolloutConditionStalled && c.Status == metav1.ConditionTrue {
			r.Notes = append(r.Notes, c.Message)
		}
	}
	return r
}

// stageOf returns the state of one stage. The stage that the rollout has reached gets the rollout's own phase.
func stageOf(name string, status *fleetv1alpha1.RolloutStatus, phase Status) Stage {
	stage, failed := Stage{Name: name}, rollout.Failed(status.Phase)
	for _, approval := range status.Approvals {
		if approval.Stage == name {
			stage.ApprovedBy, stage.ApprovedAt = approval.User, approval.Time
		}
	}
	for _, c := range status.Clusters {
		if c.Stage == name {
			stage.Clusters = append(stage.Clusters, StageCluster{Name: c.Name, Revision: c.Revision, Status: progressOf(c, failed)})
		}
	}
	switch open := slices.IndexFunc(stage.Clusters, func(c StageCluster) bool { return c.Severity != OK }); {
	case name == status.Stage && phase.State != "":
		stage.Status = phase
	case len(stage.Clusters) == 0:
		stage.Status = is(Info, "Empty", "")
	case open >= 0 && (failed || stage.Clusters[open].Severity.troubled()):
		stage.Status = is(stage.Clusters[open].Severity, stage.Clusters[open].State, "")
	case open >= 0:
		stage.Status = is(Info, "Waiting", "")
	case failed:
		stage.Status = is(OK, "Passed", "")
	default:
		stage.Status = is(OK, "Complete", "")
	}
	return stage
}

// progressOf says how far a cluster has come with the newest revision or, if that has failed, how far it came.
func progressOf(c fleetv1alpha1.RolloutCluster, failed bool) Status {
	state := cmp.Or(string(c.Result), string(c.Phase))
	switch {
	case c.Result == fleetv1alpha1.ClusterPassed:
		return is(OK, state, "")
	case c.Result == fleetv1alpha1.ClusterInterrupted:
		return is(Info, state, c.Message)
	case c.Result == fleetv1alpha1.ClusterFailed, failed && c.Phase == fleetv1alpha1.ClusterUpdating:
		return is(Error, "Failed", c.Message)
	case failed && c.Phase == fleetv1alpha1.ClusterWaiting:
		return is(Info, "Not reached", "")
	case c.Phase == fleetv1alpha1.ClusterUpdated && c.Message != "":
		return is(Warning, "Unhealthy", c.Message)
	case c.Phase == fleetv1alpha1.ClusterUpdated, c.Phase == fleetv1alpha1.ClusterSkipped:
		return is(OK, state, "")
	}
	return is(Info, state, c.Message)
}

func (r *Rollout) clusters() (names []string) {
	for _, stage := range r.Stages {
		for _, c := range stage.Clusters {
			names = append(names, c.Name)
		}
	}
	return names
}
