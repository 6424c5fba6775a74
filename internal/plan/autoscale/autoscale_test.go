package autoscale

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

var now = time.Date(2026, 5, 5, 12, 0, 0, 0, time.UTC)

func specOf(t *testing.T, fields string) *autoscalingv1alpha1.FederatedHPASpec {
	t.Helper()
	hpa, scheme := &autoscalingv1alpha1.FederatedHPA{}, runtime.NewScheme()
	if err := errors.Join(autoscalingv1alpha1.AddToScheme(scheme), yaml.UnmarshalStrict([]byte("{"+fields+"}"), &hpa.Spec)); err != nil {
		t.Fatal(err)
	}
	scheme.Default(hpa)
	return &hpa.Spec
}

// running is a member whose pods, named alike in every member, each request 100m of CPU. A pod is given as its
// sample, as "?" if it has none, or as STATE:SAMPLE.
func running(pods string) Member {
	m := Member{Name: "member", Readings: []Reading{{Samples: map[string]Sample{}}}}
	for i, word := range strings.Fields(pods) {
		state, sample, found := strings.Cut(word, ":")
		if !found {
			sample = state
		}
		started := metav1.NewTime(now.Add(-time.Hour))
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: started}
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", i)}, Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &started}}
		pod.Spec.Containers = []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("100m")}}}}
		switch state {
		case "Pending", "Failed":
			pod.Status.Phase = corev1.PodPhase(state)
		case "deleted":
			pod.DeletionTimestamp = &started
		case "new":
			started.Time, ready.LastTransitionTime.Time = now.Add(-time.Minute), now.Add(-time.Second)
		case "neverReady":
			ready.Status = corev1.ConditionFalse
		case "onceReady":
			ready.Status, ready.LastTransitionTime.Time = corev1.ConditionFalse, now.Add(-time.Minute)
		case "sidecar":
			sidecar := pod.Spec.Containers[0]
			sidecar.Name, sidecar.RestartPolicy = "proxy", new(corev1.ContainerRestartPolicyAlways)
			pod.Spec.InitContainers = []corev1.Container{{Name: "setup"}, sidecar}
		}
		pod.Status.Conditions = []corev1.PodCondition{ready}
		if value, err := strconv.ParseFloat(sample, 64); err == nil {
			m.Readings[0].Samples[pod.Name] = Sample{Value: value, Time: now, Window: 15 * time.Second}
		}
		m.Pods, m.Share = append(m.Pods, pod), m.Share+1
	}
	return m
}

func silent(share int32) Member {
	return Member{Name: "far", Share: share, Err: errors.New("no answer")}
}

func reporting(value float64, pods string) Member {
	m := running(pods)
	m.Readings[0].Value = value * 1000
	return m
}

func TestMetricsCallForWhatKubernetesFormulaGives(t *testing.T) {
	const (
		half      = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}"
		cpu       = "metrics: [" + half + "]"
		memory    = "{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}"
		container = "metrics: [{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 50}}}]"
		custom    = "metrics: [{type: Pods, pods: {metric: {name: hits}, target: {type: AverageValue, averageValue: 10m}}}]"
		object    = "metrics: [{type: Object, object: {target: {type: Value, value: 100}}}]"
		external  = "metrics: [{type: External, external: {target: {type: AverageValue, averageValue: 10}}}]"
	)
	twice := func(m Member) Member {
		m.Readings = append(m.Readings, m.Readings[0])
		return m
	}
	unreadable := running("10")
	unreadable.Readings[0].Err = errors.New("no metrics API")
	for name, c := range map[string]struct {
		spec       string
		members    []Member
		duplicated bool
		want       int32
		missing    string
	}{
		"pods of one name in two clusters both count": {spec: cpu, members: []Member{running("100"), running("200")}, want: 6},
		"a fall":                               {spec: cpu, members: []Member{running("20 20"), running("20 20")}, want: 2},
		"within the tolerance":                 {spec: cpu, members: []Member{running("55 55")}, want: 2},
		"past the tolerance":                   {spec: cpu, members: []Member{running("56 56")}, want: 3},
		"a tolerance of one's own":             {spec: cpu + ", behavior: {scaleUp: {tolerance: 0.01}}", members: []Member{running("52 52")}, want: 3},
		"duplicates share the need":            {spec: cpu, members: []Member{running("100 100"), running("100 150")}, duplicated: true, want: 5},
		"ended pods do not count":              {spec: cpu, members: []Member{running("50 Failed:900 deleted:900")}, want: 3},
		"unready pods are idle in a rise":      {spec: cpu, members: []Member{running("100 Pending:? new:900 neverReady:900")}, want: 4},
		"unready pods are left out of a fall":  {spec: cpu, members: []Member{running("20 20 Pending:?")}, want: 1},
		"a pod that was once ready counts":     {spec: cpu, members: []Member{running("50 onceReady:150")}, want: 4},
		"an unmeasured pod is idle in a rise":  {spec: cpu, members: []Member{running("200 ?")}, want: 4},
		"an unmeasured pod is busy in a fall":  {spec: cpu, members: []Member{running("10 10 10 ?")}, want: 3},
		"an assumption never reverses a move":  {spec: cpu, members: []Member{running("40 ?")}, want: 2},
		"a sidecar's request counts":           {spec: cpu, members: []Member{running("sidecar:200")}, want: 2},
		"one container's request":              {spec: container, members: []Member{running("sidecar:200")}, want: 4},
		"a custom metric ignores warming up":   {spec: custom, members: []Member{running("30"), running("new:20")}, want: 5},
		"an object's values are summed":        {spec: object, members: []Member{reporting(100, "? Pending:?"), reporting(150, "?")}, want: 5},
		"an external value counts once":        {spec: external, members: []Member{reporting(70, "?"), reporting(68, "?")}, want: 7},
		"a wild value does not overflow":       {spec: external, members: []Member{reporting(1e30, "?")}, want: math.MaxInt32},
		"a silent member prevents a fall":      {spec: cpu, members: []Member{running("1 1 1 1 1"), silent(1)}, want: 6, missing: "far: no answer"},
		"a silent member damps a rise":         {spec: cpu, members: []Member{running("100"), silent(1)}, want: 2, missing: "far"},
		"a silent member allows a clear rise":  {spec: cpu, members: []Member{running("300"), silent(1)}, want: 6, missing: "far"},
		"every member silent":                  {spec: external, members: []Member{silent(3)}, want: 3, missing: "far"},
		"an unreadable metric prevents a fall": {spec: cpu, members: []Member{running("1 1 1 1"), unreadable}, want: 5, missing: "spec.metrics[0]: member: no metrics API"},
		"no samples in a member, and no fall":  {spec: cpu, members: []Member{running("1 1 1 1"), running("?")}, want: 5, missing: "none of its pods"},
		"a failed metric prevents a fall":      {spec: "metrics: [" + half + "," + memory + "]", members: []Member{twice(running("1 1"))}, want: 2, missing: "app requests no memory"},
		"a failed metric allows a rise":        {spec: "metrics: [" + memory + "," + half + "]", members: []Member{twice(running("200"))}, want: 4, missing: "spec.metrics[0]"},
	} {
		in := Input{Spec: specOf(t, c.spec), Members: c.members, Duplicated: c.duplicated, Now: now}
		for _, member := range c.members {
			in.Replicas += member.Share
		}
		in.Replicas /= int32(in.copies())
		got := Recommend(in)
		if got.Replicas != c.want || (c.missing == "") != (got.Missing == nil) || !strings.Contains(fmt.Sprint(got.Missing), c.missing) {
			t.Errorf("%s: got %d, missing %v; want %d, missing %q", name, got.Replicas, got.Missing, c.want, c.missing)
		}
	}
}

func TestWindowsPoliciesAndBoundsRestrainARecommendation(t *testing.T) {
	type step struct {
		second            int
		recommended, want int32
		why               Restraint
	}
	const slow = "stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 4, periodSeconds: 60}, {type: Percent, value: 10, periodSeconds: 60}]"
	for name, c := range map[string]struct {
		spec    string
		current int32
		steps   []step
	}{
		"a rise is by 4 or double, every 15 seconds": {"maxReplicas: 99", 1, []step{{0, 30, 5, ScaleUpLimit}, {5, 30, 5, ScaleUpLimit}, {15, 30, 10, ScaleUpLimit}, {30, 12, 12, ""}}},
		"a fall is to the window's highest":          {"maxReplicas: 99", 8, []step{{0, 8, 8, ""}, {100, 5, 8, ScaleDownStabilized}, {300, 2, 5, ScaleDownStabilized}, {400, 2, 2, ""}}},
		"a restart waits out the window":             {"maxReplicas: 99", 8, []step{{0, 1, 8, ScaleDownStabilized}, {299, 1, 8, ScaleDownStabilized}, {300, 1, 1, ""}}},
		"a rise is to the window's lowest":           {"maxReplicas: 99, behavior: {scaleUp: {stabilizationWindowSeconds: 60}}", 2, []step{{0, 4, 2, ScaleUpStabilized}, {30, 3, 2, ScaleUpStabilized}, {60, 5, 3, ScaleUpStabilized}}},
		"Max takes the larger step":                  {"maxReplicas: 99, behavior: {scaleDown: {" + slow + "}}", 80, []step{{0, 10, 72, ScaleDownLimit}, {30, 10, 72, ScaleDownLimit}, {60, 10, 64, ScaleDownLimit}}},
		"Min takes the smaller step":                 {"maxReplicas: 99, behavior: {scaleDown: {selectPolicy: Min, " + slow + "}}", 80, []step{{0, 10, 76, ScaleDownLimit}}},
		"Disabled takes none":                        {"maxReplicas: 99, behavior: {scaleUp: {selectPolicy: Disabled}}", 3, []step{{0, 9, 3, ScaleUpLimit}}},
		"the maximum outranks the window":            {"maxReplicas: 5", 9, []step{{0, 9, 5, TooManyReplicas}}},
		"the minimum outranks the policies":          {"minReplicas: 20, maxReplicas: 30", 1, []step{{0, 1, 20, TooFewReplicas}}},
	} {
		var history History
		spec, current := specOf(t, c.spec), c.current
		for _, s := range c.steps {
			at := now.Add(time.Duration(s.second) * time.Second)
			d := history.Decide(spec, current, s.recommended, at)
			if d.Replicas != s.want || d.Stabilized+d.Limited != s.why {
				t.Errorf("%s: at %+v got %+v", name, s, d)
			}
			history.Scaled(current, d.Replicas, at)
			current = d.Replicas
		}
	}
}
