package admit

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

type recordedWarnings []string

func (r *recordedWarnings) AddWarning(_, text string) { *r = append(*r, text) }

func TestAPolicyThatWasNotFullyCheckedSaysSo(t *testing.T) {
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer broken.Close()
	policy := &policyv1alpha1.OverridePolicy{}
	policy.Spec.ResourceSelectors = []policyv1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap"}}
	create := admission.NewAttributesRecord(policy, nil, schema.GroupVersionKind{}, "shop", "p", schema.GroupVersionResource{}, "", admission.Create, nil, false, nil)

	for budget, why := range map[time.Duration]string{0: "that took more than 0s", time.Hour: "the fleet could not be read"} {
		var warnings recordedWarnings
		plugin := policyWarnings{discovery: discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: broken.URL}), budget: budget}
		if err := plugin.Validate(warning.WithWarningRecorder(t.Context(), &warnings), create, nil); err != nil {
			t.Errorf("With a budget of %s the policy is refused: %v", budget, err)
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0], "not all checked, because "+why) {
			t.Errorf("With a budget of %s the warnings are %q", budget, warnings)
		}
	}
}
