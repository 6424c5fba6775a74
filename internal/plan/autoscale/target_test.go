package autoscale

import (
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/skein-dev/skein/internal/testing/fixture"
)

func TestTheValueDecidesIfATargetsTypeDisagrees(t *testing.T) {
	for _, c := range []struct {
		source autoscalingv2.MetricSourceType
		target string
		want   autoscalingv2.MetricTargetType
	}{
		{"Resource", "type: Utilization, averageValue: 1", "AverageValue"},
		{"Resource", "type: AverageValue, averageUtilization: 50", "Utilization"},
		{"Resource", "type: AverageValue, averageUtilization: 50, averageValue: 1", "AverageValue"},
		{"Pods", "type: Value, averageValue: 1", "AverageValue"},
		{"External", "type: AverageValue, value: 1", "Value"},
		{"Resource", "type: Value, value: 1", "Value"},
		{"Resource", "type: Heat, averageValue: 1", "Heat"},
	} {
		if got := EffectiveTarget(c.source, *fixture.Fields[autoscalingv2.MetricTarget](c.target)).Type; got != c.want {
			t.Errorf("%s with %s: got %s, want %s", c.source, c.target, got, c.want)
		}
	}
}
