// Package autoscale is Kubernetes' documented autoscaling algorithm, over the pods of several clusters: what
// the metrics call for, and how much of that the windows, policies and bounds allow.
// It is pure, and imports no client.
package autoscale

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

const defaultTolerance = 0.1

// Member is what one cluster says of its copy of the target.
type Member struct {
	Name string
	// Share is how many pods it should have.
	Share int32
	Pods  []corev1.Pod
	// Err says why the member gave nothing. Otherwise Readings has one entry for each metric of the spec.
	Err      error
	Readings []Reading
}

// Reading is one metric in one member. All its values are in thousandths.
type Reading struct {
	// Samples are those of a metric of pods, by their names, which are unique only within the member.
	Samples map[string]Sample
	// Value is that of an object's metric, or an external one.
	Value float64
	Err   error
}

// Sample is one pod's value, averaged over the Window that ended at Time.
type Sample struct {
	Value  float64
	Time   time.Time
	Window time.Duration
}

// Input is all that a recommendation is made from.
type Input struct {
	// Spec is defaulted and valid.
	Spec *autoscalingv1alpha1.FederatedHPASpec
	// Replicas are the template's, and more than 0.
	Replicas int32
	// Duplicated says that each member runs all of them.
	Duplicated bool
	Members    []Member
	Now        time.Time
}

// Recommendation is what the metrics call for.
type Recommendation struct {
	// Replicas is the recommendation for the template. If any metric is missing, it is never below the template's current
	// replicas.
	Replicas int32
	// Metrics are those that could be computed.
	Metrics []autoscalingv2.MetricStatus
	// Missing says what could not be read.
	Missing []error
}

// Recommend returns the highest number of replicas that any metric calls for.
func Recommend(in Input) Recommendation {
	var r Recommendation
	if len(in.Members) == 0 {
		return Recommendation{Replicas: in.Replicas, Missing: []error{errors.New("the target is placed in no cluster")}}
	}
	for _, member := range in.Members {
		if member.Err != nil {
			r.Missing = append(r.Missing, fmt.Errorf("%s: %w", member.Name, member.Err))
		}
	}
	allSilent := len(r.Missing) == len(in.Members)
	for i := 0; i < len(in.Spec.Metrics) && !allSilent; i++ {
		m := &metric{Input: in, index: i}
		pods, status, err := m.evaluate()
		if err != nil {
			m.missing = append(m.missing, err)
		} else {
			r.Replicas, r.Metrics = max(r.Replicas, count(math.Ceil(pods/in.copies()))), append(r.Metrics, status)
		}
		for _, err := range m.missing {
			r.Missing = append(r.Missing, fmt.Errorf("spec.metrics[%d]: %w", i, err))
		}
	}
	if len(r.Missing) > 0 {
		r.Replicas = max(r.Replicas, in.Replicas)
	}
	return r
}

// copies is how many pods one of the template's replicas stands for.
func (in Input) copies() float64 {
	if in.Duplicated {
		return float64(len(in.Members))
	}
	return 1
}

// pods is how many the whole fleet should now have.
func (in Input) pods() float64 { return float64(in.Replicas) * in.copies() }

// tolerates reports whether a ratio of value to target is too near 1 to act on.
func (in Input) tolerates(ratio float64) bool {
	tolerance := func(rules *autoscalingv2.HPAScalingRules) float64 {
		if rules.Tolerance == nil {
			return defaultTolerance
		}
		return rules.Tolerance.AsApproximateFloat64()
	}
	return 1-tolerance(in.Spec.Behavior.ScaleDown) <= ratio && ratio <= 1+tolerance(in.Spec.Behavior.ScaleUp)
}

// metric is the evaluation of one entry of spec.metrics.
type metric struct {
	Input
	index   int
	missing []error
}

// reading returns the metric in a member, or false if it is missing there.
func (m *metric) reading(member Member) (Reading, bool) {
	if member.Err != nil {
		return Reading{}, false
	}
	reading := member.Readings[m.index]
	if reading.Err != nil {
		m.missing = append(m.missing, fmt.Errorf("%s: %w", member.Name, reading.Err))
	}
	return reading, reading.Err == nil
}

// evaluate returns how many pods the metric calls for in the whole fleet.
func (m *metric) evaluate() (pods float64, status autoscalingv2.MetricStatus, err error) {
	spec := m.Spec.Metrics[m.index]
	status.Type = spec.Type
	switch spec.Type {
	case autoscalingv2.ResourceMetricSourceType:
		status.Resource = &autoscalingv2.ResourceMetricStatus{Name: spec.Resource.Name}
		pods, status.Resource.Current, err = m.ofPods(podMetric{resource: spec.Resource.Name, target: EffectiveTarget(spec.Type, spec.Resource.Target)})
	case autoscalingv2.ContainerResourceMetricSourceType:
		source := spec.ContainerResource
		status.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: source.Name, Container: source.Container}
		pods, status.ContainerResource.Current, err = m.ofPods(podMetric{resource: source.Name, container: source.Container, target: EffectiveTarget(spec.Type, source.Target)})
	case autoscalingv2.PodsMetricSourceType:
		status.Pods = &autoscalingv2.PodsMetricStatus{Metric: spec.Pods.Metric}
		pods, status.Pods.Current, err = m.ofPods(podMetric{target: EffectiveTarget(spec.Type, spec.Pods.Target)})
	case autoscalingv2.ObjectMetricSourceType:
		// Each member has its own copy of the object, and so its own part of the load.
		status.Object = &autoscalingv2.ObjectMetricStatus{Metric: spec.Object.Metric, DescribedObject: spec.Object.DescribedObject}
		pods, status.Object.Current, err = m.ofFleet(EffectiveTarget(spec.Type, spec.Object.Target), func(a, b float64) float64 { return a + b })
	case autoscalingv2.ExternalMetricSourceType:
		// Every member reads the same external source, so a sum would count it once for each member.
		status.External = &autoscalingv2.ExternalMetricStatus{Metric: spec.External.Metric}
		pods, status.External.Current, err = m.ofFleet(EffectiveTarget(spec.Type, spec.External.Target), math.Max)
	}
	return pods, status, err
}

// ofFleet evaluates a metric that has one value in each member.
func (m *metric) ofFleet(target autoscalingv2.MetricTarget, combine func(a, b float64) float64) (float64, autoscalingv2.MetricValueStatus, error) {
	var value, ready float64
	var read bool
	for _, member := range m.Members {
		if reading, ok := m.reading(member); ok {
			value, read = combine(value, reading.Value), true
		}
		for i := range member.Pods {
			if pod := &member.Pods[i]; pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && readiness(pod).Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	var status autoscalingv2.MetricValueStatus
	var ratio, pods float64
	switch {
	case !read:
		return 0, status, errors.New("no member has a value")
	case target.Type == autoscalingv2.AverageValueMetricType:
		status.AverageValue = quantity(math.Ceil(value / m.pods()))
		pods = value / Thousandths(*target.AverageValue)
		ratio = pods / m.pods()
	case ready == 0:
		return 0, status, errors.New("no pod is ready")
	default:
		status.Value = quantity(value)
		ratio = value / Thousandths(*target.Value)
		pods = ratio * ready
	}
	if m.tolerates(ratio) {
		return m.pods(), status, nil
	}
	return pods, status, nil
}

// Thousandths is a quantity in the unit of a Reading, rounded up. One too large for that is approximate.
func Thousandths(q resource.Quantity) float64 {
	if approximate := q.AsApproximateFloat64() * 1000; math.Abs(approximate) > maxThousandths {
		return approximate
	}
	return float64(q.MilliValue())
}

const maxThousandths = 1 << 62

func quantity(thousandths float64) *resource.Quantity {
	return resource.NewMilliQuantity(int64(min(thousandths, maxThousandths)), resource.DecimalSI)
}

// count converts n to a number of replicas, clamped so that an extreme metric cannot overflow it.
func count(n float64) int32 { return int32(min(max(n, 0), math.MaxInt32)) }

// side is -1 for a ratio that calls for fewer pods, and 1 for one that calls for more.
func side(ratio float64) int { return cmp.Compare(ratio, 1) }
