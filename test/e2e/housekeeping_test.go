package e2e

import (
	"testing"
)

func TestAJobWithATTLRunsOnceAndThenGoesEverywhere(t *testing.T) {
	e := parallel(t)
	e.propagate("batch/v1", "Job", to("member1", "member2"))
	e.fleet.apply(`
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: "registry.example/app:1"}]}}`)

	e.fleet.field("job/once", ".kind").Becomes("-")
	e.holders("job/once").Becomes("none")
	for _, member := range []target{e.member1, e.member2} {
		member.prints("get", "events", "--field-selector=reason=SuccessfulCreate", "-o", "jsonpath={.items[*].involvedObject.name}").Becomes("once")
	}
}

func TestAJobThatFailsInOneMemberFails(t *testing.T) {
	e := parallel(t)
	e.propagate("batch/v1", "Job", to("member1", "member2"))
	e.fleet.apply(`
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: spoil}
spec:
  overrideRules:
  - targetCluster: {clusterNames: [member2]}
    overriders:
      imageOverrider: [{component: Tag, operator: replace, value: broken}]
      plaintext: [{operator: add, path: /spec/activeDeadlineSeconds, value: 1}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: doomed}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "registry.example/app:1"}]}}}`)

	e.fleet.condition("job/doomed", "Failed").Becomes("True")
	e.fleet.condition("job/doomed", "FailureTarget").Is("True")
	e.fleet.condition("job/doomed", "Complete").Is("")
}
