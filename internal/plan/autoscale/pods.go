package autoscale

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// These are the defaults of kube-controller-manager's flags.
const (
	cpuInitializationPeriod = 5 * time.Minute
	initialReadinessDelay   = 30 * time.Second
)

// podMetric is a metric that each pod has. A custom one has no resource.
type podMetric struct {
	resource  corev1.ResourceName
	container string
	target    autoscalingv2.MetricTarget
}

// tally adds up a group of pods.
type tally struct{ pods, used, requested float64 }

func (t tally) plus(other tally) tally {
	return tally{t.pods + other.pods, t.used + other.used, t.requested + other.requested}
}

func (t tally) average() float64     { return math.Floor(t.used / t.pods) }
func (t tally) utilization() float64 { return math.Floor(100 * t.used / t.requested) }

// podGroups groups the fleet's pods by how far their samples can be trusted.
type podGroups struct {
	measured, unready, unmeasured tally
	// unseen is the number of pods expected in the members for which the metric could not be read.
	unseen float64
}

// ofPods evaluates a metric that each pod has.
func (m *metric) ofPods(p podMetric) (float64, autoscalingv2.MetricValueStatus, error) {
	var status autoscalingv2.MetricValueStatus
	c, err := m.groupPods(p)
	switch {
	case err != nil:
		return 0, status, err
	case c.measured.pods == 0:
		return 0, status, errors.New("no ready pod has a sample")
	case p.relative() && c.measured.requested == 0:
		return 0, status, fmt.Errorf("the pods request no %s: set a request, or target an averageValue", p.resource)
	case p.relative():
		status.AverageUtilization = new(count(c.measured.utilization()))
	}
	status.AverageValue = quantity(c.measured.average())

	// Pods that were not measured are assumed to be whatever damps the change: idle for a rise, busy for a fall.
	first := p.ratio(c.measured)
	assumed := c.unmeasured.plus(tally{pods: c.unseen, requested: c.unseen * c.measured.requested / c.measured.pods})
	if first > 1 {
		assumed = assumed.plus(c.unready)
	} else {
		assumed.used = p.busy(assumed)
	}
	all := c.measured.plus(assumed)
	ratio := p.ratio(all)
	pods := math.Ceil(ratio * all.pods)
	reversed := side(ratio) != side(first) || side(pods/m.pods()) != side(first)
	if m.tolerates(ratio) || assumed.pods > 0 && reversed {
		return m.pods(), status, nil
	}
	return pods, status, nil
}

func (m *metric) groupPods(p podMetric) (podGroups, error) {
	var c podGroups
	for _, member := range m.Members {
		reading, ok := m.reading(member)
		if !ok {
			c.unseen += float64(member.Share)
			continue
		}
		before := c.unmeasured.pods
		for i := range member.Pods {
			pod := &member.Pods[i]
			if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
				continue
			}
			requested, err := p.request(pod)
			if err != nil {
				return c, err
			}
			one := tally{pods: 1, requested: requested}
			switch sample, sampled := reading.Samples[pod.Name]; {
			case pod.Status.Phase == corev1.PodPending, sampled && p.resource == corev1.ResourceCPU && warmingUp(pod, sample, m.Now):
				c.unready = c.unready.plus(one)
			case !sampled:
				c.unmeasured = c.unmeasured.plus(one)
			default:
				one.used = sample.Value
				c.measured = c.measured.plus(one)
			}
		}
		if len(reading.Samples) == 0 && c.unmeasured.pods > before {
			m.missing = append(m.missing, fmt.Errorf("%s: none of its pods has a sample", member.Name))
		}
	}
	return c, nil
}

// relative is true of a target that is a percentage of the pods' requests.
func (p podMetric) relative() bool { return p.target.Type == autoscalingv2.UtilizationMetricType }

func (p podMetric) ratio(t tally) float64 {
	if p.relative() {
		return t.utilization() / float64(*p.target.AverageUtilization)
	}
	return t.average() / Thousandths(*p.target.AverageValue)
}

// busy is what pods would use at the target, and at least all that they request.
func (p podMetric) busy(t tally) float64 {
	if p.relative() {
		return t.requested * float64(max(100, *p.target.AverageUtilization)) / 100
	}
	return t.pods * Thousandths(*p.target.AverageValue)
}

// request returns the pod's resource request, of which a utilization target is a percentage. It returns 0 for other targets.
func (p podMetric) request(pod *corev1.Pod) (float64, error) {
	if !p.relative() {
		return 0, nil
	}
	if whole := pod.Spec.Resources; whole != nil && p.container == "" {
		if request, ok := whole.Requests[p.resource]; ok {
			return Thousandths(request), nil
		}
	}
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
	})
	var sum float64
	for _, c := range slices.Concat(pod.Spec.Containers, sidecars) {
		if p.container != "" && p.container != c.Name {
			continue
		}
		request, ok := c.Resources.Requests[p.resource]
		if !ok {
			return 0, fmt.Errorf("the container %s requests no %s: set a request, or target an averageValue", c.Name, p.resource)
		}
		sum += Thousandths(request)
	}
	return sum, nil
}

// warmingUp reports whether a CPU sample may show the work of starting, and not the load.
func warmingUp(pod *corev1.Pod, sample Sample, now time.Time) bool {
	ready, started := readiness(pod), pod.Status.StartTime
	if ready.Status == "" || started == nil {
		return true
	}
	unready, since := ready.Status == corev1.ConditionFalse, ready.LastTransitionTime.Time
	if now.Sub(started.Time) < cpuInitializationPeriod {
		return unready || sample.Time.Add(-sample.Window).Before(since)
	}
	return unready && since.Sub(started.Time) < initialReadinessDelay // it has never been ready
}

// readiness returns a pod's Ready condition, which is zero if it has none.
func readiness(pod *corev1.Pod) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition
		}
	}
	return corev1.PodCondition{}
}
