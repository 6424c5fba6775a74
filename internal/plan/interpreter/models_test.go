package interpreter

import (
	"fmt"

	"pgregory.net/rapid"
)

// model makes up the specs and statuses that a kind can have in a member.
type model struct {
	// spec is for a copy, or a template, of that many replicas.
	spec func(t *rapid.T, replicas int32) string
	// status is that of a copy whose controller has seen the given generation. Most are in order,
	// or a fleet that is wholly in order would hardly ever be drawn.
	status func(t *rapid.T, replicas int32, observed int64) string
	// scalable kinds have spec.replicas. The status of a mute kind cannot make kstatus wait.
	scalable, mute bool
}

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 11).Draw(t, label) == 7 }

// upTo is usually n.
func upTo(t *rapid.T, n int32) int32 {
	if rarely(t, "short") {
		return rapid.Int32Range(0, n).Draw(t, "count")
	}
	return n
}

// about is usually n, and may be more.
func about(t *rapid.T, n int32) int32 {
	if rarely(t, "off") {
		return rapid.Int32Range(0, n+3).Draw(t, "count")
	}
	return n
}

// usually returns the first choice more often than the others.
func usually(t *rapid.T, choices ...string) string {
	if rarely(t, "unusual") {
		return rapid.SampledFrom(choices[1:]).Draw(t, "choice")
	}
	return choices[0]
}

func anyOf(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

func moment(t *rapid.T, hour int) string {
	return fmt.Sprintf("'2026-01-01T%02d:%02d:00Z'", hour, rapid.IntRange(0, 59).Draw(t, "minute"))
}

func fixed(spec string) func(*rapid.T, int32) string {
	return func(*rapid.T, int32) string { return spec }
}

func addresses(t *rapid.T, _ int32, _ int64) string {
	return "loadBalancer: {ingress: [" + anyOf(t, "", "{ip: 192.0.2.1}", "{ip: 192.0.2.2}, {hostname: lb.example}") + "]}"
}

var models = map[string]model{
	"Deployment": {
		scalable: true,
		spec: func(t *rapid.T, n int32) string {
			return fmt.Sprintf("replicas: %d, progressDeadlineSeconds: %s", n, usually(t, "600", "2147483647"))
		},
		status: func(t *rapid.T, n int32, observed int64) string {
			pods := about(t, n)
			ready := upTo(t, pods)
			return fmt.Sprintf(`observedGeneration: %d, replicas: %d, updatedReplicas: %d, readyReplicas: %d, availableReplicas: %d, conditions: [
				{type: Available, status: '%s', lastTransitionTime: %s}, {type: Progressing, %s}]`,
				observed, pods, upTo(t, pods), ready, upTo(t, ready), usually(t, "True", "False"), moment(t, 1),
				usually(t, "status: 'True', reason: NewReplicaSetAvailable", "status: 'True', reason: ReplicaSetUpdated",
					"status: 'False', reason: ProgressDeadlineExceeded", "status: Unknown, reason: DeploymentPaused"))
		},
	},
	"ReplicaSet": {
		scalable: true,
		spec:     func(_ *rapid.T, n int32) string { return fmt.Sprintf("replicas: %d", n) },
		status: func(t *rapid.T, n int32, observed int64) string {
			pods := about(t, n)
			ready := upTo(t, pods)
			return fmt.Sprintf("observedGeneration: %d, replicas: %d, fullyLabeledReplicas: %d, readyReplicas: %d, availableReplicas: %d, conditions: [%s]",
				observed, pods, upTo(t, pods), ready, upTo(t, ready), usually(t, "", "{type: ReplicaFailure, status: 'True'}"))
		},
	},
	"StatefulSet": {
		scalable: true,
		spec: func(t *rapid.T, n int32) string {
			return fmt.Sprintf("replicas: %d, updateStrategy: {type: RollingUpdate%s}", n,
				anyOf(t, ", rollingUpdate: {partition: 0}", ", rollingUpdate: {partition: 2}", ""))
		},
		status: func(t *rapid.T, n int32, observed int64) string {
			pods := about(t, n)
			ready, revision := upTo(t, pods), anyOf(t, "web-a", "web-b")
			return fmt.Sprintf(`observedGeneration: %d, replicas: %d, updatedReplicas: %d, currentReplicas: %d, readyReplicas: %d,
				availableReplicas: %d, updateRevision: %s, currentRevision: %s`,
				observed, pods, upTo(t, pods), upTo(t, pods), ready, upTo(t, ready), revision, usually(t, revision, "web-old"))
		},
	},
	"DaemonSet": {
		spec: fixed("updateStrategy: {type: RollingUpdate}"),
		status: func(t *rapid.T, _ int32, observed int64) string {
			nodes := rapid.Int32Range(0, 4).Draw(t, "nodes")
			return fmt.Sprintf(`observedGeneration: %d, desiredNumberScheduled: %d, currentNumberScheduled: %d, updatedNumberScheduled: %d,
				numberReady: %d, numberAvailable: %d`, observed, nodes, about(t, nodes), about(t, nodes), about(t, nodes), about(t, nodes))
		},
	},
	"Job": {
		spec: func(t *rapid.T, n int32) string {
			return fmt.Sprintf("parallelism: %d, suspend: %s", n, usually(t, "false", "true"))
		},
		status: func(t *rapid.T, n int32, _ int64) string {
			started := fmt.Sprintf("startTime: %s, succeeded: %d, failed: %d, ", moment(t, 1), about(t, n), about(t, 0))
			return usually(t,
				started+anyOf(t,
					fmt.Sprintf("active: %d, ready: %d", n, upTo(t, n)),
					"completionTime: "+moment(t, 2)+", conditions: [{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]"),
				started+"conditions: [{type: FailureTarget, status: 'True'}, {type: Failed, status: 'True', lastTransitionTime: "+moment(t, 2)+"}]",
				"conditions: [{type: Suspended, status: 'True'}]")
		},
	},
	"Pod": {
		spec: fixed("containers: [{name: app, image: app}]"),
		status: func(t *rapid.T, _ int32, _ int64) string {
			return fmt.Sprintf("phase: %s, conditions: [{type: Ready, status: '%s'}]",
				usually(t, anyOf(t, "Running", "Succeeded"), "Pending", "Failed", "Unknown"), usually(t, "True", "False"))
		},
	},
	"PersistentVolumeClaim": {
		spec: fixed("accessModes: [ReadWriteOnce]"),
		status: func(t *rapid.T, _ int32, _ int64) string {
			return fmt.Sprintf("phase: %s, capacity: {storage: %s}", usually(t, "Bound", "Pending", "Lost"), anyOf(t, "1Gi", "2Gi"))
		},
	},
	"PodDisruptionBudget": {
		spec: fixed("minAvailable: 1"),
		status: func(t *rapid.T, _ int32, observed int64) string {
			return fmt.Sprintf("observedGeneration: %d, currentHealthy: %d, desiredHealthy: 1, expectedPods: 2", observed, upTo(t, 2))
		},
	},
	"HorizontalPodAutoscaler": {
		mute: true,
		spec: fixed("maxReplicas: 9"),
		status: func(t *rapid.T, _ int32, _ int64) string {
			return fmt.Sprintf("currentReplicas: %d, desiredReplicas: %d", about(t, 2), about(t, 2))
		},
	},
	"CronJob": {
		mute: true,
		spec: fixed("schedule: '@daily'"),
		status: func(t *rapid.T, _ int32, _ int64) string {
			return "lastScheduleTime: " + moment(t, 1) + anyOf(t, "", ", active: [{name: web-1}]", ", active: [{name: web-2}]")
		},
	},
	"Service": {mute: true, spec: fixed("type: LoadBalancer, clusterIP: 192.0.2.9"), status: addresses},
	"Ingress": {mute: true, spec: fixed(""), status: addresses},
}
