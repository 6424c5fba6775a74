package failover

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// preserve copies values from the old copy's status into a task, to become labels of the replacement. It does
// so only for the purge mode Directly, since a copy that keeps running would make the values stale. A value
// that cannot be read does not delay the eviction.
func (s *step) preserve(t *task, preservation *policyv1alpha1.StatePreservation) {
	if preservation == nil || t.PurgeMode != policyv1alpha1.PurgeModeDirectly {
		return
	}
	t.PreservedLabelState = map[string]string{}
	var missed []string
	for _, rule := range preservation.Rules {
		if value, ok := labelValue(s.report(t.FromCluster).Status, rule.JSONPath); ok {
			t.PreservedLabelState[rule.AliasLabelName] = value
		} else {
			missed = append(missed, rule.AliasLabelName)
		}
	}
	if len(missed) > 0 {
		t.Message += fmt.Sprintf("; the copy's status has no valid label value for %.400s", strings.Join(missed, ", "))
	}
}

func labelValue(status *runtime.RawExtension, path string) (string, bool) {
	var fields map[string]any
	var value strings.Builder
	finder := jsonpath.New("")
	if status == nil || json.Unmarshal(status.Raw, &fields) != nil || finder.Parse(path) != nil || finder.Execute(&value, fields) != nil {
		return "", false
	}
	return value.String(), len(validation.IsValidLabelValue(value.String())) == 0
}

// PreservedLabels returns the labels that a cluster's copy inherits from an evicted copy. It inherits them only if its cluster
// is the only one that was added since the eviction.
func PreservedLabels(spec *workv1alpha2.ResourceBindingSpec, cluster string) map[string]string {
	var labels map[string]string
	for _, t := range spec.GracefulEvictionTasks {
		if len(t.PreservedLabelState) == 0 {
			continue
		}
		added := slices.DeleteFunc(slices.Clone(spec.Clusters), func(to share) bool { return slices.Contains(t.ClustersBeforeFailover, to.Name) })
		if len(added) == 1 && added[0].Name == cluster {
			labels = t.PreservedLabelState // the latest eviction has the latest state
		}
	}
	return labels
}
