package interpreter

import (
	"fmt"
	"testing"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

func TestAggregate(t *testing.T) {
	const (
		twoReady = "spec: {replicas: 2}, status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}"
		twoSick  = "spec: {replicas: 2}, status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, unavailableReplicas: 2}"
		complete = "conditions: [{type: Complete, status: 'True'}]"
		twoDone  = "status: {succeeded: 2, " + complete + "}"
	)
	for name, tt := range map[string]struct {
		kind, template string
		mode           Mode
		copies         []string // Each has a share of 2.
		want           string   // Fields of the status; null for one that must be absent.
		isTrue         []string // The conditions that are true, in order.
	}{
		"duplicates are summed": {
			"Deployment", "spec: {replicas: 2}", Summed, []string{twoReady, twoSick},
			"replicas: 4, readyReplicas: 2, unavailableReplicas: 2, observedGeneration: 1", []string{"Progressing", "Reconciling"}},
		"the weakest member stands for all": {
			"Deployment", "spec: {replicas: 2}", WeakestMember, []string{twoReady, twoSick},
			"replicas: 2, readyReplicas: null", []string{"Progressing", "Reconciling"}},
		"a member that runs more than its share counts for its share": {
			"ReplicaSet", "spec: {replicas: 2}", Divided,
			[]string{"spec: {replicas: 6}, status: {observedGeneration: 1, replicas: 6, readyReplicas: 3}"},
			"replicas: 2, readyReplicas: 1", []string{"Reconciling"}},
		"zero replicas are rolled out on no cluster": {
			"Deployment", "spec: {replicas: 0}", Divided, nil, "observedGeneration: 1", []string{"Available", "Progressing"}},
		"a Job spans its members' times": {
			"Job", "spec: {}", Divided, []string{
				"status: {succeeded: 2, startTime: '2026-01-01T02:00:00Z', completionTime: '2026-01-01T05:00:00Z', " + complete + "}",
				"status: {succeeded: 2, startTime: '2026-01-01T01:00:00Z', completionTime: '2026-01-01T03:00:00Z', " + complete + "}"},
			"succeeded: 4, startTime: '2026-01-01T01:00:00Z', completionTime: '2026-01-01T05:00:00Z'", []string{"SuccessCriteriaMet", "Complete"}},
		"a divided Job that ends short fails": {
			"Job", "spec: {completions: 6}", Divided, []string{twoDone, twoDone}, "succeeded: 4, completionTime: null", []string{"FailureTarget", "Failed"}},
		"but not by its successPolicy": {
			"Job", "spec: {completions: 6, successPolicy: {}}", Divided, []string{twoDone, twoDone}, "succeeded: 4", []string{"SuccessCriteriaMet", "Complete"}},
		"nor if it was sent whole": {
			"Job", "spec: {completions: 6}", Divided, []string{twoDone}, "succeeded: 2", []string{"SuccessCriteriaMet", "Complete"}},
		"nor if it is duplicated": {
			"Job", "spec: {completions: 6}", Summed, []string{twoDone, twoDone}, "succeeded: 4", []string{"SuccessCriteriaMet", "Complete"}},
		"a Job waits for its slowest member": {
			"Job", "spec: {}", Divided, []string{
				"status: {succeeded: 1, startTime: '2026-01-01T01:00:00Z', " + complete + "}", "status: {active: 1, startTime: '2026-01-01T01:00:00Z'}"},
			"succeeded: 1, active: 1, completionTime: null", nil},
		"a Job fails with any member": {
			"Job", "spec: {}", Divided, []string{
				"status: {active: 1, startTime: '2026-01-01T01:00:00Z'}", "status: {failed: 3, conditions: [{type: Failed, status: 'True'}]}"},
			"failed: 3, active: null", []string{"FailureTarget", "Failed"}},
		"a CronJob shows the latest times": {
			"CronJob", "spec: {}", Summed, []string{
				"status: {lastScheduleTime: '2025-01-01T00:00:00Z', active: [{name: a}]}",
				"status: {lastScheduleTime: '2024-01-01T00:00:00Z', lastSuccessfulTime: '2024-01-01T00:05:00Z', active: [{name: b}]}"},
			"lastScheduleTime: '2025-01-01T00:00:00Z', lastSuccessfulTime: '2024-01-01T00:05:00Z', active: [{name: a}, {name: b}]", nil},
		"a failed Pod outranks a pending one": {
			"Pod", "spec: {}", Summed, []string{"status: {phase: Pending}", "status: {phase: Failed}"}, "phase: Failed", []string{"Reconciling"}},
		"addresses are merged and sorted": {
			"Ingress", "spec: {}", Summed, []string{
				"status: {loadBalancer: {ingress: [{ip: 192.0.2.2}]}}", "status: {loadBalancer: {ingress: [{ip: 192.0.2.2}, {ip: 192.0.2.1}]}}"},
			"loadBalancer: {ingress: [{ip: 192.0.2.1}, {ip: 192.0.2.2}]}", nil},
		"a lost claim outranks a bound one": {
			"PersistentVolumeClaim", "spec: {}", Summed, []string{"status: {phase: Bound}", "status: {phase: Lost}"}, "phase: Lost", []string{"Reconciling"}},
		"a claim has its smallest capacity": {
			"PersistentVolumeClaim", "spec: {}", Summed,
			[]string{"status: {phase: Bound, capacity: {storage: 10Gi}}", "status: {phase: Bound, capacity: {storage: 2Gi}}"},
			"phase: Bound, capacity: {storage: 2Gi}", nil},
		"autoscalers are summed": {
			"HorizontalPodAutoscaler", "spec: {}", Divided,
			[]string{"status: {currentReplicas: 1, desiredReplicas: 2}", "status: {currentReplicas: 3, desiredReplicas: 3}"},
			"currentReplicas: 4, desiredReplicas: 5", nil},
	} {
		t.Run(name, func(t *testing.T) {
			const first = "metadata: {generation: 1}, "
			in := Aggregation{Template: object(t, tt.kind, first+tt.template), Mode: tt.mode, Placed: true}
			for i, live := range tt.copies {
				in.Reports = append(in.Reports, reportOf(t, fmt.Sprint("member", i), 2, object(t, tt.kind, first+live)))
			}
			status, err := kindOf(in.Template).Aggregate(t.Context(), in)
			must(t, err)
			for key, want := range fields(t, tt.want) {
				equal(t, map[string]any{key: want}, map[string]any{key: status[key]})
			}
			var isTrue []string
			for _, c := range listAt(status, "conditions") {
				if textAt(c, "status") == "True" {
					isTrue = append(isTrue, textAt(c, "type"))
				}
			}
			equal(t, tt.isTrue, isTrue)
		})
	}
}

func TestDeadlineInOneMemberFailsTheTemplateAndNamesTheMember(t *testing.T) {
	template := object(t, "Deployment", "metadata: {generation: 1}, spec: {replicas: 1}")
	late := object(t, "Deployment", `metadata: {generation: 1}, spec: {replicas: 1}, status: {observedGeneration: 1,
		conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded, message: timed out}]}`)
	status, err := kindOf(template).Aggregate(t.Context(), Aggregation{Template: template, Mode: Divided, Placed: true, Reports: []Report{reportOf(t, "east", 1, late)}})
	must(t, err)
	template.Object["status"] = status
	result, err := kstatus.Compute(template)
	must(t, err)
	equal(t, kstatus.FailedStatus, result.Status)
	equal(t, "east: timed out", result.Conditions[0].Message)
}

func TestEditThatIsNotYetPlacedLeavesAClaimBound(t *testing.T) {
	template := object(t, "PersistentVolumeClaim", "spec: {}")
	report := reportOf(t, "east", 0, object(t, "PersistentVolumeClaim", "status: {phase: Bound}"))
	report.Current = false
	status, err := kindOf(template).Aggregate(t.Context(), Aggregation{Template: template, Mode: Summed, Placed: false, Reports: []Report{report}})
	must(t, err)
	equal(t, "Bound", textAt(status, "phase"))
}

func TestOtherKindsAreNotAggregated(t *testing.T) {
	for _, kind := range []string{"Gadget", "Service", "Secret", "PersistentVolume"} {
		template := object(t, kind, "spec: {}")
		status, err := kindOf(template).Aggregate(t.Context(), Aggregation{Template: template, Placed: true})
		must(t, err)
		equal(t, nil, status)
	}
}

func TestModeFollowsThePolicyThenThePlacementThenTheTool(t *testing.T) {
	const (
		divided = "placement: {replicaScheduling: {replicaSchedulingType: Divided}}"
		helm    = "labels: {app.kubernetes.io/managed-by: Helm}"
	)
	for _, tt := range []struct {
		binding, metadata string
		want              Mode
	}{
		{"", "", Summed},
		{"placement: {}", helm, WeakestMember},
		{"placement: {}", "annotations: {meta.helm.sh/release-name: shop}", WeakestMember},
		{"placement: {}", "labels: {kustomize.toolkit.fluxcd.io/name: shop}", WeakestMember},
		{divided, helm, Divided},
		{"statusAggregation: Summed", helm, Summed},
		{"statusAggregation: Summed, " + divided, "", Divided},
		{"statusAggregation: WeakestMember, " + divided, "", WeakestMember},
	} {
		binding, err := decode[workv1alpha2.ResourceBindingSpec](object(t, "Gadget", "spec: {"+tt.binding+"}"), "spec")
		must(t, err)
		if got := ModeOf(binding, object(t, "Deployment", "metadata: {"+tt.metadata+"}")); got != tt.want {
			t.Errorf("{%s} and {%s} give %s, want %s", tt.binding, tt.metadata, got, tt.want)
		}
	}
}

func TestAHookFailsWithItsRollout(t *testing.T) {
	const complete = "status: {succeeded: 1, conditions: [{type: Complete, status: 'True'}]}"
	for name, tt := range map[string]struct {
		status, stalled string
		hook, failed    bool
	}{
		"the rollout has failed":  {stalled: "it is ill", hook: true, failed: true},
		"the rollout goes on":     {hook: true},
		"it is no hook":           {stalled: "it is ill"},
		"it had completed before": {status: complete, stalled: "it is ill", hook: true},
	} {
		template := object(t, "Job", "spec: {}, "+tt.status)
		reports := []Report{reportOf(t, "east", 1, object(t, "Job", complete)), {Cluster: "west"}}
		status, err := kindOf(template).Aggregate(t.Context(), Aggregation{Template: template, Mode: Summed, Placed: true, Reports: reports, Stalled: tt.stalled, Hook: tt.hook})
		must(t, err)
		if template.Object["status"] = status; FailedWithRollout(template) != tt.failed {
			t.Errorf("%s: got %v", name, status)
		}
	}
}
