package registry

import (
	"net/http"
	"testing"
)

const (
	rollouts  = "fleet.skein.dev/v1alpha1/namespaces/shop/rolloutpolicies"
	snapshots = "fleet.skein.dev/v1alpha1/namespaces/shop/rolloutsnapshots"

	gated = `metadata: {name: web}, spec: {resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}],
stages: [{name: canary, clusters: {clusterNames: [a]}}, {name: prod, requireApproval: true}]}`
)

func TestARolloutPolicyHasDefaultsAndColumns(t *testing.T) {
	s := newServer(t)
	s.create(rollouts, gated).shows("{.spec.onFailure} {.spec.revisionHistoryLimit} {.spec.stages[1]}", `Halt 10 {"name":"prod","requireApproval":true}`)
	s.patch(rollouts+"/web/status", `status: {revision: 2, phase: AwaitingApproval, stage: prod, clusters: [
{name: a, stage: canary, revision: 2, phase: Updated}, {name: b, stage: prod, revision: 1, phase: Waiting}, {name: c, stage: prod, revision: 1, phase: Skipped}]}`).succeeds()
	s.table(rollouts).shows("{.rows[0].cells[:5]}", "web 2 AwaitingApproval prod 1/2")
}

func TestABadRolloutPolicyIsRefusedByField(t *testing.T) {
	s := newServer(t)
	s.create(rollouts, gated).succeeds()
	for spec, field := range map[string]string{
		"stages: []":                                     "spec.stages: Required",
		"stages: [{name: a}, {name: a}]":                 "spec.stages[1]: Duplicate",
		"stages: [{name: (last)}]":                       "spec.stages[0].name",
		"stages: [{name: a, maxConcurrent: 0}]":          "spec.stages[0].maxConcurrent",
		"stages: [{name: a, maxConcurrent: '2'}]":        "spec.stages[0].maxConcurrent",
		"stages: [{name: a, maxConcurrent: '101%'}]":     "spec.stages[0].maxConcurrent",
		"stages: [{name: a, soakSeconds: -1}]":           "spec.stages[0].soakSeconds",
		"stages: [{name: a, deadlineSeconds: 0}]":        "spec.stages[0].deadlineSeconds",
		"stages: [{name: a, clusters: {expression: x}}]": "spec.stages[0].clusters.expression",
		"resourceSelectors: []":                          "spec.resourceSelectors",
		"onFailure: Ignore":                              "spec.onFailure",
		"revisionHistoryLimit: 0":                        "spec.revisionHistoryLimit",
	} {
		s.patch(rollouts+"/web", "spec: {"+spec+"}").fails(http.StatusUnprocessableEntity, field)
	}
}

func TestAnApprovalIsInItsCallersNameAndLapsesWithItsRevision(t *testing.T) {
	s := newServer(t)
	const (
		web    = rollouts + "/web"
		given  = "{.status.approvals[*]['revision','stage','user']}"
		forged = "status: {approvals: [{revision: 2, stage: prod, user: boss}]}"
	)
	s.create(rollouts, gated+", "+forged).shows(given, "")
	s.patch(web+"/status", "status: {revision: 2}").succeeds()
	s.patch(web, forged).shows(given, "")
	s.patch(web+"/status", forged).shows(given, "")

	s.patch(web+"/approval", "status: {approvals: [{revision: 3, stage: prod}]}").fails(http.StatusUnprocessableEntity, "only the newest revision")
	s.patch(web+"/approval", "status: {approvals: [{revision: 2, stage: canary}]}").fails(http.StatusUnprocessableEntity, "[prod]")
	s.patch(web+"/approval", "spec: {paused: true}, status: {goodRevision: 2}").shows("{.spec.paused}{.status.goodRevision}", "")
	s.patch(web+"/approval", forged).shows(given, "2 prod "+caller)
	s.patch(web+"/approval", "status: {approvals: []}").shows(given, "2 prod "+caller)
	s.patch(web+"/status", "status: {approvals: []}").shows(given, "2 prod "+caller)
	s.patch(web+"/status", "status: {revision: 3}").shows(given, "")
}

func TestASnapshotCannotBeChanged(t *testing.T) {
	s := newServer(t)
	s.create(snapshots, "metadata: {name: s}, spec: {source: {apiVersion: v1, kind: Secret, name: key, uid: u}, template: {revision: 1, object: {data: {a: b}}}}").succeeds()
	s.patch(snapshots+"/s", "spec: {template: {object: {data: {a: c}}}}").fails(http.StatusUnprocessableEntity, "cannot be changed")
}
