package housekeeping_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

func TestTheFleetCleansUpAsKubernetesDoes(t *testing.T) {
	h := hubtest.Start(t, hubtest.Member{Name: "east"})

	for cascade, owned := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationBackground: "-", metav1.DeletePropagationForeground: "-", metav1.DeletePropagationOrphan: "owned",
	} {
		h.Run("a template follows its owner under the policy "+string(cascade), func(t *testing.T, h *hubtest.Hub) {
			h.Fleet.Apply(manifest.Propagate("v1", "ConfigMap", manifest.To("east")) + manifest.ConfigMap("owner", ""))
			h.Fleet.Apply(manifest.ConfigMap("owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, blockOwnerDeletion: true, uid: '"+
				h.Fleet.Field("configmaps/owner", manifest.UID)+"'}]", ""))
			h.Member("east").Await("configmaps/owned", "{.kind}{.metadata.ownerReferences}", "ConfigMap")

			if err := h.Fleet.TryDelete("configmaps/owner", cascade); err != nil {
				t.Fatal(err)
			}
			h.Fleet.AwaitGone("configmaps/owner")
			h.Member("east").AwaitGone("configmaps/owner")
			h.AwaitAcross("configmaps/owned", manifest.Name, owned)
			h.CatchUp()
			h.WantAcross("configmaps/owned", manifest.Name, owned)
		})
	}

	h.Run("a Job with a TTL goes everywhere once it has finished", func(_ *testing.T, h *hubtest.Hub) {
		east := h.Member("east")
		h.Fleet.Apply(manifest.Propagate("batch/v1", "Job", manifest.To("east")) + manifest.Object("batch/v1", "Job", "once",
			"spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}"))
		h.Fleet.Await("resourcebindings/once-job", manifest.Condition("FullyApplied", "status"), "True")
		east.PatchStatus("jobs/once", `{succeeded: 1, startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-01T00:00:01Z", conditions: [
  {type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True", lastTransitionTime: "2020-01-01T00:00:01Z"}]}`)
		h.Fleet.AwaitGone("jobs/once")
		east.AwaitGone("jobs/once")
	})
}
