package autoscaling

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/apitest"
	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

const (
	web    = "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, "
	scaler = "scaleTargetRef: {apiVersion: autoscaling.karmada.io/v1alpha1, kind: FederatedHPA, name: web}, "
)

func under(prefix, fields string) []string {
	paths := strings.Fields(fields)
	for i := range paths {
		paths[i] = prefix + paths[i]
	}
	return paths
}

func TestAFederatedHPAIsRefusedAtTheFieldAtFault(t *testing.T) {
	metric := func(fields string) string { return web + "maxReplicas: 3, metrics: [{" + fields + "}]" }
	for spec, fields := range map[string]string{
		web + "maxReplicas: 1":                                 "",
		web + "minReplicas: 5, maxReplicas: 2":                 "maxReplicas",
		web + "minReplicas: 0":                                 "minReplicas maxReplicas",
		"scaleTargetRef: {kind: A, name: a/b}, maxReplicas: 1": "scaleTargetRef.apiVersion scaleTargetRef.name",

		metric("type: Heat"):             "metrics[0].type",
		metric("type: Pods, object: {}"): "metrics[0].pods metrics[0].object",
		metric("type: Resource, resource: {name: cpu, target: {type: Utilization}}"):                                                        "metrics[0].resource.target.averageUtilization",
		metric("type: ContainerResource, containerResource: {name: cpu, target: {type: Value, value: 1}}"):                                  "metrics[0].containerResource.container metrics[0].containerResource.target.type",
		metric("type: Pods, pods: {metric: {name: ..}, target: {type: AverageValue, averageValue: 0}}"):                                     "metrics[0].pods.metric.name metrics[0].pods.target.averageValue",
		metric("type: External, external: {metric: {name: queue}, target: {type: Value, averageValue: 1}}"):                                 "",
		metric("type: External, external: {metric: {name: queue}, target: {type: Value, averageUtilization: 1}}"):                           "metrics[0].external.target.value",
		metric("type: Object, object: {describedObject: {kind: Service, name: a}, metric: {name: hits}, target: {type: Value, value: 1k}}"): "",

		web + "maxReplicas: 1, behavior: {scaleUp: {stabilizationWindowSeconds: 3601, selectPolicy: Any, tolerance: -1}}": "behavior.scaleUp.stabilizationWindowSeconds behavior.scaleUp.selectPolicy behavior.scaleUp.tolerance",
		web + "maxReplicas: 1, behavior: {scaleDown: {policies: [{type: Pods}]}}":                                         "behavior.scaleDown.policies[0].value behavior.scaleDown.policies[0].periodSeconds",
	} {
		t.Run(spec, func(t *testing.T) {
			hpa := apitest.Default(t, apitest.Parse[autoscalingv1alpha1.FederatedHPA](t, "metadata: {name: a}, spec: {"+spec+"}"))
			apitest.WantErrors(t, ValidateFederatedHPA(hpa), under("spec.", fields)...)
		})
	}
}

func TestACronFederatedHPAIsRefusedAtTheFieldAtFault(t *testing.T) {
	const daily = "rules: [{name: a, schedule: '0 8 * * *', "
	for spec, fields := range map[string]string{
		web + daily + "targetReplicas: 0, timeZone: Asia/Kolkata}]":                            "",
		web + daily + "targetReplicas: 1, timeZone: Mars/Olympus}]":                            "rules[0].timeZone",
		web + daily + "targetMinReplicas: 1}]":                                                 "rules[0].targetReplicas",
		web + daily + "targetReplicas: 1, successfulHistoryLimit: 0, failedHistoryLimit: 33}]": "rules[0].successfulHistoryLimit rules[0].failedHistoryLimit",
		web + daily + "targetReplicas: 1}, {name: a, schedule: whenever, targetReplicas: -1}]": "rules[1] rules[1].schedule rules[1].targetReplicas",
		web + "rules: []": "rules",

		scaler + daily + "targetMaxReplicas: 4}]":                       "",
		scaler + daily + "targetReplicas: 4}]":                          "rules[0].targetMinReplicas",
		scaler + daily + "targetMinReplicas: 5, targetMaxReplicas: 4}]": "rules[0].targetMaxReplicas",
	} {
		t.Run(spec, func(t *testing.T) {
			cron := apitest.Default(t, apitest.Parse[autoscalingv1alpha1.CronFederatedHPA](t, "metadata: {name: a}, spec: {"+spec+"}"))
			apitest.WantErrors(t, ValidateCronFederatedHPA(cron), under("spec.", fields)...)
		})
	}
}

func TestACronRuleWithBothKindsOfTargetIsStoredWithAWarning(t *testing.T) {
	for target, want := range map[string]string{web: "targetMinReplicas and targetMaxReplicas have no effect", scaler: "targetReplicas has no effect"} {
		cron := apitest.Default(t, apitest.Parse[autoscalingv1alpha1.CronFederatedHPA](t,
			"metadata: {name: a}, spec: {"+target+"rules: [{name: a, schedule: '@daily', targetReplicas: 3, targetMinReplicas: 2}]}"))
		apitest.WantErrors(t, ValidateCronFederatedHPA(cron))
		if got := CronFederatedHPAWarnings(cron); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
