package bindingstatus

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/operators"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// wordyItems are the reports of a Job that has failed in so many clusters, with some 30 KB of detail each.
func wordyItems(clusters int) []workv1alpha2.AggregatedStatusItem {
	long := strings.Repeat("€", 2000)
	items := make([]workv1alpha2.AggregatedStatusItem, clusters)
	for i := range items {
		items[i] = workv1alpha2.AggregatedStatusItem{
			ClusterName: fmt.Sprint("edge-", i), AppliedReason: workv1alpha2.AppliedReasonDrifted, AppliedMessage: long,
			Health: workv1alpha2.ResourceUnhealthy, HealthReason: "BackoffLimitExceeded", HealthMessage: long,
			Drift: &workv1alpha2.Drift{Fields: []workv1alpha2.DriftedField{{Path: ".spec.a"}, {Path: ".spec.b"}, {Path: ".spec.c"}}, OmittedFields: 1},
			Status: &runtime.RawExtension{Raw: fmt.Appendf(nil,
				`{"conditions":[{"message":%[1]q,"reason":"BackoffLimitExceeded","status":"True","type":"Failed"}],"failed":9007199254740993,"failedIndexes":%[1]q,"job":{"id":%[2]q}}`,
				long, strings.Repeat("7", 80))},
		}
	}
	return items
}

func neverFailed(*runtime.RawExtension) bool { return false }

func TestAFailedRunIsStillKnownForOne(t *testing.T) {
	long := strings.Repeat("x", 2000)
	kind := schema.GroupVersionKind{Group: "sparkoperator.k8s.io", Version: "v1beta2", Kind: "SparkApplication"}
	spark := operators.Extend(kind.GroupKind(), interpreter.NewRegistry().For(kind))
	items := wordyItems(1000)
	items[0].Status.Raw = fmt.Appendf(nil, `{"applicationState":{"errorMessage":%q,"state":"FAILED"}}`, long)
	if status := abridge(items, nil, spark.RunFailed)[0].Status; string(status.Raw) != `{"applicationState":{"state":"FAILED"}}` || !spark.RunFailed(status) {
		t.Errorf("the status became %s", status.Raw)
	}
	byMessage := func(status *runtime.RawExtension) bool { return strings.Contains(string(status.Raw), long) }
	if status := abridge(items, nil, byMessage)[0].Status; !byMessage(status) {
		t.Errorf("a verdict that rests on a long value is lost from %s", status.Raw)
	}
}

func TestAFewClustersKeepAllTheirDetail(t *testing.T) {
	if !reflect.DeepEqual(abridge(wordyItems(20), nil, neverFailed), wordyItems(20)) {
		t.Error("the items were changed")
	}
}

func TestWhatAFailoverPreservesIsNotAbridged(t *testing.T) {
	for path, field := range map[string]string{"{.failedIndexes}": `"failedIndexes"`, "{.conditions[0].message}": `"message"`, "{..id}": `"failedIndexes"`} {
		if status := abridge(wordyItems(200), nil, neverFailed)[0].Status.Raw; strings.Contains(string(status), field) {
			t.Errorf("with no rule, the status has %s", field)
		}
		status := abridge(wordyItems(200), []policyv1alpha1.StatePreservationRule{{JSONPath: path}}, neverFailed)[0].Status.Raw
		if !strings.Contains(string(status), field) {
			t.Errorf("with a rule for %s, the status lacks %s", path, field)
		}
	}
}

func TestAThousandClustersFitABindingAndKeepTheirVerdicts(t *testing.T) {
	given := wordyItems(1000)
	items := abridge(given, nil, neverFailed)
	if !reflect.DeepEqual(given, wordyItems(1000)) {
		t.Error("the input was changed, which the cache of Works shares")
	}
	if encoded, err := json.Marshal(items); err != nil || len(encoded) > 1200<<10 {
		t.Errorf("the items take %d bytes, with %v", len(encoded), err)
	}
	want := `{"conditions":[{"reason":"BackoffLimitExceeded","status":"True","type":"Failed"}],"failed":9007199254740993,"job":{"id":"` + strings.Repeat("7", 80) + `"}}`
	for i, item := range items {
		if item.Health != given[i].Health || item.HealthReason != given[i].HealthReason || item.AppliedReason != given[i].AppliedReason {
			t.Fatalf("the verdict became %+v", item)
		}
		if !utf8.ValidString(item.HealthMessage) || !strings.HasPrefix(item.HealthMessage, "€€") || len(item.Drift.Fields) != 1 || item.Drift.OmittedFields != 3 {
			t.Fatalf("the message is %q, and the drift %+v", item.HealthMessage, item.Drift)
		}
		if string(item.Status.Raw) != want || !interpreter.Ended(schema.GroupKind{Group: "batch", Kind: "Job"}, item.Status) {
			t.Fatalf("the status became %s", item.Status.Raw)
		}
	}
}
