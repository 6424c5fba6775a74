package interpreter

import (
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	schemaless = `subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`
	scaled     = `subresources: {scale: {specReplicasPath: .spec.workers.size, statusReplicasPath: .status.size}},
		schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
		  workers: {type: object, properties: {template: {type: object, x-kubernetes-preserve-unknown-fields: true}}},
		  helpers: {type: array, items: {type: object, properties: {containers: {type: array}}}}}}}}}`
)

func define(t *testing.T, version string) Definition {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(
		fields(t, "spec: {group: example.com, names: {kind: Gadget}, versions: [{name: v1, served: true, "+version+"}]}"), &crd))
	return Define(&crd, true)[0]
}

func withStatus(schema string) string {
	return "subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, " + schema + "}}}}"
}

func TestACRDGivesReplicasRequirementsAndDependencies(t *testing.T) {
	kind := define(t, scaled)
	gadget := object(t, "Gadget", `spec: {
		workers: {size: 5, template: {spec: {serviceAccountName: worker, containers: [{resources: {requests: {cpu: 250m}}}]}}},
		helpers: [{containers: [{envFrom: [{secretRef: {name: key}}], resources: {requests: {cpu: "8"}}}]}, {containers: not a pod}]}`)

	replicas, err := kind.Replicas(t.Context(), gadget)
	must(t, err)
	equal(t, 5, replicas.Count)
	equal(t, "250m", replicas.Requirements.ResourceRequest.Cpu().String())

	dependencies, err := kind.Dependencies(t.Context(), gadget)
	must(t, err)
	equal(t, []Dependency{
		{APIVersion: "v1", Kind: "Secret", Namespace: "shop", Name: "key"},
		{APIVersion: "v1", Kind: "ServiceAccount", Namespace: "shop", Name: "worker"},
	}, dependencies)

	must(t, kind.SetReplicas(t.Context(), gadget, "a", []workv1alpha2.TargetCluster{{Name: "a", Replicas: 2}}))
	equal[any](t, int64(2), mapAt(gadget.Object, "spec", "workers")["size"])
}

func TestACustomResourceWithoutACountGoesWhole(t *testing.T) {
	for _, version := range []string{schemaless, scaled} {
		gadget := object(t, "Gadget", "spec: {replicas: 4}")
		replicas, err := define(t, version).Replicas(t.Context(), gadget)
		must(t, err)
		equal(t, nil, replicas)
		must(t, define(t, version).SetReplicas(t.Context(), gadget, "a", []workv1alpha2.TargetCluster{{Name: "a"}}))
		equal(t, fields(t, "replicas: 4"), mapAt(gadget.Object, "spec"))
	}
}

// aggregateCopies returns the template's status, and kstatus's verdict, for members a, b... with these statuses.
func aggregateCopies(t *testing.T, kind Definition, fresh bool, statuses ...string) (map[string]any, kstatus.Status) {
	t.Helper()
	template := object(t, "Gadget", "metadata: {generation: 3}")
	in := Aggregation{Template: template, Placed: true}
	for i, status := range statuses {
		live := object(t, "Gadget", "metadata: {generation: 7}, status: {"+status+"}")
		report := reportOf(t, string(rune('a'+i)), 0, live)
		report.Fresh, report.Health = fresh, workv1alpha2.ResourceUnhealthy
		if isCurrent(live) {
			report.Health = workv1alpha2.ResourceHealthy
		}
		in.Reports = append(in.Reports, report)
	}
	status, err := kind.Aggregate(t.Context(), in)
	must(t, err)
	if status != nil {
		template.Object["status"] = status
	}
	again, err := kind.Aggregate(t.Context(), in)
	must(t, err)
	equal(t, status, again)
	verdict, err := kstatus.Compute(template)
	must(t, err)
	return status, verdict.Status
}

func TestACustomResourceIsCurrentExactlyWhenEveryCopyIs(t *testing.T) {
	const conditions = "conditions: {type: array, items: {type: object, properties: {type: {type: string%s}, status: {type: string}}}}"
	const generation = "observedGeneration: {type: integer}"
	ready, unready := `conditions: [{type: Ready, status: "True"}]`, `conditions: [{type: Ready, status: "False"}]`
	for name, c := range map[string]struct {
		version    string
		good, sick []string
	}{
		"schemaless": {schemaless, []string{"", ready, "observedGeneration: 7"},
			[]string{unready, "observedGeneration: 6", `conditions: [{type: Reconciling, status: "True"}]`, `conditions: [{type: Stalled, status: "True"}]`}},
		"only conditions":   {withStatus("properties: {" + strings.Replace(conditions, "%s", "", 1) + "}"), []string{"", ready}, []string{unready}},
		"only Ready":        {withStatus("properties: {" + strings.Replace(conditions, "%s", ", enum: [Ready]", 1) + "}"), []string{"", ready}, []string{unready}},
		"only a generation": {withStatus("properties: {" + generation + "}"), []string{"", "observedGeneration: 7"}, []string{"observedGeneration: 6"}},
	} {
		kind, all := define(t, c.version), slices.Concat(c.good, c.sick)
		for i, a := range all {
			for j, b := range all {
				status, verdict := aggregateCopies(t, kind, false, a, b)
				if want := i < len(c.good) && j < len(c.good); (verdict == kstatus.CurrentStatus) != want {
					t.Errorf("%s: {%s} and {%s} give %s: %v", name, a, b, verdict, status)
				}
			}
		}
	}
}

func TestASilentCopyIsAwaitedOnlyWhileItIsFresh(t *testing.T) {
	_, verdict := aggregateCopies(t, define(t, schemaless), true, "")
	equal(t, kstatus.InProgressStatus, verdict)
	_, verdict = aggregateCopies(t, define(t, schemaless), false, "")
	equal(t, kstatus.CurrentStatus, verdict)
}

func TestACustomResourcesStatusClaimsOnlyWhatIsTrueOfAllMembers(t *testing.T) {
	status, _ := aggregateCopies(t, define(t, schemaless), false,
		`version: v2, phase: Up, readyReplicas: 2, conditions: [{type: Synced, status: "True", observedGeneration: 7}, {type: Warm, status: "True"}]`,
		`version: v2, phase: Down, readyReplicas: 1, conditions: [{type: Synced, status: "True"}, {type: Warm, status: "False"}]`)
	equal(t, fields(t, `version: v2, readyReplicas: 3, observedGeneration: 3, conditions: [
		{type: Synced, status: "True", observedGeneration: 3}, {type: Warm, status: Unknown, message: "the members differ: waiting for b"}]`), status)

	_, verdict := aggregateCopies(t, define(t, schemaless), false, "", `conditions: [{type: Stalled, status: "True"}]`)
	equal(t, kstatus.FailedStatus, verdict)
}

func TestACustomResourcesStatusKeepsToItsSchema(t *testing.T) {
	kind := define(t, withStatus("required: [phase], properties: {phase: {type: string}}"))
	status, _ := aggregateCopies(t, kind, false, "phase: Up, extra: 1", "phase: Down, extra: 1")
	equal(t, fields(t, "phase: Up"), status)
	status, _ = aggregateCopies(t, kind, false, "")
	equal(t, nil, status)
	status, _ = aggregateCopies(t, define(t, scaled), false, "size: 1")
	equal(t, nil, status)
}

func TestAPodSpecWithALongExponentInAQuantityIsPassedOver(t *testing.T) {
	for container, want := range map[string]int{
		"resources: {requests: {cpu: '1e-999999999'}}": 0,
		"resources: {requests: {cpu: '1e-999'}}":       1,
		"env: [{name: COMMIT, value: '12e45678'}]":     1,
	} {
		equal(t, want, len(define(t, scaled).pods(object(t, "Gadget", "spec: {helpers: [{containers: [{"+container+"}]}]}"), nil)))
	}
}
