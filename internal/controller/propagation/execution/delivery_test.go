package execution_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	web        = "deployments/web"
	container  = ".spec.template.spec.containers[0]"
	skeinsOwn  = `{.metadata.managedFields[?(@.manager=="skein")].fieldsV1}`
	whyNot     = "{.status.aggregatedStatus[0].appliedMessage}"
	editNumber = "{.metadata.labels.edit}"
)

func deploymentsToEast(spec string) string {
	return manifest.Propagate("apps/v1", "Deployment", spec+manifest.To("east"))
}

func override(name, kind, overriders string) string {
	return manifest.Object("policy.karmada.io/v1alpha1", "OverridePolicy", name,
		"spec: {resourceSelectors: [{"+kind+"}], overrideRules: [{overriders: {"+overriders+"}}]}")
}

const deployments = "apiVersion: apps/v1, kind: Deployment"

// edit changes a template's label, and waits until its copy has it.
func edit(h *hubtest.Hub, ref, number string) {
	h.Fleet.Patch(ref, "metadata: {labels: {edit: '"+number+"'}}")
	h.Member("east").Await(ref, editNumber, number)
}

func onlyWhatWasWritten(t *testing.T, h *hubtest.Hub) {
	const probed = "imagePullPolicy: IfNotPresent, readinessProbe: {httpGet: {port: 80}}"
	east := h.Member("east")
	h.Fleet.Apply(deploymentsToEast("") + manifest.Deployment("applied", 1, probed))
	h.Fleet.Create(manifest.Deployment("created", 1, probed) + manifest.Deployment("replaced", 1, "") + manifest.Deployment("patched", 1, ""))
	h.Fleet.Replace(manifest.Deployment("replaced", 1, "command: [a], "+strings.Replace(probed, "IfNotPresent", "Always", 1)))
	h.Fleet.Patch("deployments/patched", "spec: {template: {spec: {containers: [{name: other, image: 'app:1', "+probed+"}]}}}")
	for _, name := range []string{"applied", "created", "replaced", "patched"} {
		ref := "deployments/" + name
		east.Await(ref, "{"+container+".readinessProbe.httpGet.scheme}", "HTTP")
		owned := east.Field(ref, skeinsOwn)
		for field, written := range map[string]bool{
			"replicas": true, "imagePullPolicy": true, "port": true,
			"scheme": false, "protocol": false, "periodSeconds": false, "strategy": false, "revisionHistoryLimit": false, "dnsPolicy": false,
		} {
			if strings.Contains(owned, `"f:`+field+`"`) != written {
				t.Errorf("%s: %s was written: %t, but Skein owns %s", name, field, written, owned)
			}
		}
	}

	const both = "{.spec.replicas} {.spec.revisionHistoryLimit}"
	east.Patch("deployments/applied", "spec: {replicas: 3, revisionHistoryLimit: 3}")
	east.Await("deployments/applied", both, "1 3")
	// Writing the default changes no value of the template, and yet makes the field Skein's.
	h.Fleet.Apply(strings.Replace(manifest.Deployment("applied", 1, probed), "replicas: 1", "replicas: 1, revisionHistoryLimit: 10", 1))
	east.Await("deployments/applied", both, "1 10")
}

func replacedDefaults(t *testing.T, h *hubtest.Hub) {
	// The release stored a plain create so: its creator owns the defaults as well as what it wrote.
	const creator = `{manager: creator, operation: Update, apiVersion: apps/v1, fieldsType: FieldsV1,
  fieldsV1: {"f:spec": {"f:replicas": {}, "f:revisionHistoryLimit": {}, "f:template": {"f:spec": {"f:dnsPolicy": {}}}}}}`
	east, written := h.Member("east"), manifest.Deployment("web", 1, "")
	h.Fleet.Create(written)
	h.Fleet.Patch(web, "metadata: {managedFields: ["+creator+"]}")
	h.Fleet.Apply(deploymentsToEast(""))
	east.AwaitContaining(web, skeinsOwn, "f:revisionHistoryLimit")

	h.Fleet.Replace(written)
	edit(h, web, "1")
	if owned := east.Field(web, skeinsOwn); strings.Contains(owned, "f:revisionHistoryLimit") || strings.Contains(owned, "f:dnsPolicy") || !strings.Contains(owned, "f:replicas") {
		t.Errorf("Skein owns %s", owned)
	}
	east.Want(web, "{.spec.revisionHistoryLimit} {.spec.template.spec.dnsPolicy}", "10 ClusterFirst")
}

func scaledToTheDefault(t *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	h.Fleet.Create(strings.Replace(manifest.Deployment("web", 1, ""), "replicas: 1,", "", 1) + deploymentsToEast(""))
	east.AwaitPresent(web)
	east.Patch(web, "spec: {replicas: 5}")
	edit(h, web, "1")
	east.Want(web, manifest.Replicas, "5")
	_, err := dynamic.NewForConfigOrDie(h.Fleet.Config).Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(h.Namespace).
		Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec":{"replicas":1}}`), metav1.PatchOptions{}, "scale")
	if err != nil {
		t.Fatal(err)
	}
	east.Await(web, manifest.Replicas, "1")
}

func overriddenDefault(_ *testing.T, h *hubtest.Hub) {
	h.Fleet.Apply(override("local", deployments, `plaintext: [{path: /spec/strategy/rollingUpdate/maxSurge, operator: replace, value: 2},
		{path: /spec/revisionHistoryLimit, operator: replace, value: 10}]`))
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + deploymentsToEast("dependentOverrides: [local], "))
	h.Member("east").Await(web, "{.spec.strategy.rollingUpdate}", `{"maxSurge":2,"maxUnavailable":"25%"}`)
	h.Member("east").Patch(web, "spec: {revisionHistoryLimit: 3, strategy: {rollingUpdate: {maxUnavailable: 1}}}")
	h.Member("east").Await(web, "{.spec.revisionHistoryLimit} {.spec.strategy.rollingUpdate.maxUnavailable}", "10 1")
}

func outdatedDefault(_ *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + deploymentsToEast(""))
	east.Await(web, "{.spec.strategy.type}", "RollingUpdate")
	uid := east.Field(web, manifest.UID)
	h.Fleet.Patch(web, "spec: {strategy: {type: Recreate, rollingUpdate: null}}")
	east.Await(web, "{.spec.strategy} "+manifest.UID, `{"type":"Recreate"} `+uid)

	// So does the member's own tuning, and its own strategy gives way to the template's tuning.
	h.Fleet.Patch(web, "spec: {strategy: null}")
	east.Await(web, "{.spec.strategy.type}", "RollingUpdate")
	east.Patch(web, "spec: {strategy: {rollingUpdate: {maxSurge: 3}}}")
	h.Fleet.Patch(web, "spec: {strategy: {type: Recreate, rollingUpdate: null}}")
	east.Await(web, "{.spec.strategy}", `{"type":"Recreate"}`)
	h.Fleet.Apply(manifest.Deployment("other", 1, ""))
	east.AwaitPresent("deployments/other")
	east.Patch("deployments/other", "spec: {strategy: {type: Recreate, rollingUpdate: null}}")
	h.Fleet.Patch("deployments/other", "spec: {strategy: {rollingUpdate: {maxSurge: 2}}}")
	east.Await("deployments/other", "{.spec.strategy.rollingUpdate.maxSurge}", "2")

	const account = "{.spec.template.spec.serviceAccountName}"
	h.Fleet.Patch(web, "spec: {template: {spec: {serviceAccountName: admin}}}")
	east.Await(web, account, "admin")
	h.Fleet.Patch(web, "spec: {template: {spec: {serviceAccountName: null, serviceAccount: null}}}")
	east.Await(web, account, "")
}

func adoptedWithDefaults(_ *testing.T, h *hubtest.Hub) {
	east := h.Member("east")
	h.Fleet.Apply(deploymentsToEast("conflictResolution: AdoptIfIdentical, "))
	east.AwaitPresent("namespaces/" + h.Namespace)
	east.Create(manifest.Deployment("web", 1, "ports: [{containerPort: 80}]") + manifest.Deployment("other", 1, "imagePullPolicy: Never"))
	before := east.Field(web, "{.spec}")
	h.Fleet.Apply(manifest.Deployment("web", 1, "ports: [{containerPort: 80}]") + manifest.Deployment("other", 1, ""))
	east.Await(web, manifest.Managed+" {.spec}", "true "+before)
	h.Fleet.AwaitContaining("resourcebindings/other-deployment", whyNot, "imagePullPolicy")
}

func repeatedKeys(_ *testing.T, h *hubtest.Hub) {
	const (
		ports    = "ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}], "
		repeated = ports + "env: [{name: MODE, value: a}, {name: OLD, value: b}, {name: MODE, value: c}]"
		shown    = "{" + container + ".env[*].value}; {" + container + ".ports[*].name}"
	)
	east := h.Member("east")
	h.Fleet.Apply(deploymentsToEast("conflictResolution: AdoptIfIdentical, "))
	h.Fleet.Create(manifest.Deployment("web", 1, "workingDir: /old, "+repeated))
	east.Await(web, shown, "a b c; http metrics")
	h.Fleet.Await("resourcebindings/web-deployment", manifest.Condition("FullyApplied", "status"), "True")

	// An edit is one new generation of the copy, and removes what it drops.
	h.Fleet.Replace(manifest.Deployment("web", 1, ports+"env: [{name: MODE, value: d}, {name: MODE, value: e}]"))
	east.Await(web, shown+"; {.metadata.generation}{"+container+".workingDir}", "d e; http metrics; 2")

	east.Patch(web, "spec: {template: {spec: {containers: [{name: app, image: 'app:1', "+ports+"env: [{name: MODE, value: local}, {name: MODE, value: e}, {name: OWN, value: f}]}]}}}")
	east.Await(web, shown, "d e f; http metrics")
	h.Fleet.AwaitContaining("resourcebindings/web-deployment", "{.status.aggregatedStatus[0].drift.fields[*].path}", "MODE")

	h.Fleet.Replace(manifest.Deployment("web", 1, "env: [{name: NEW, value: g}]"))
	h.Eventually("the repeats have gone", func() bool {
		got := east.Field(web, shown)
		return got == "g f; " || got == "f g; "
	})

	east.Create(manifest.Deployment("theirs", 1, repeated))
	before := east.Field("deployments/theirs", "{.metadata.uid} {.spec}")
	h.Fleet.Create(manifest.Deployment("theirs", 1, repeated))
	east.Await("deployments/theirs", manifest.Managed+" {.metadata.uid} {.spec}", "true "+before)

	// The lists of a Job and a Pod are immutable, and their other fields still follow an edit.
	pod := "spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1', " + repeated + "}]}"
	h.Fleet.Apply(manifest.Propagate("batch/v1", "Job", manifest.To("east")) + manifest.Propagate("v1", "Pod", manifest.To("east")))
	h.Fleet.Create(manifest.Object("batch/v1", "Job", "once", "spec: {template: {"+pod+"}}") + manifest.Object("v1", "Pod", "once", pod))
	for ref, spec := range map[string]string{"jobs/once": ".spec.template.spec", "pods/once": ".spec"} {
		east.AwaitPresent(ref)
		for _, label := range []string{"first", "second"} {
			h.Fleet.Patch(ref, "metadata: {labels: {edit: "+label+"}}")
			east.Await(ref, "{.metadata.labels.edit} {"+spec+".containers[0].env[*].value}", label+" a b c")
		}
	}
}

func membersOwnFields(_ *testing.T, h *hubtest.Hub) {
	const shown = "{.spec.replicas} {" + container + ".resources.requests.cpu} {" + container + ".workingDir}"
	east := h.Member("east")
	h.Fleet.Apply(deploymentsToEast("createOnlyFields: [/spec/replicas, /spec/template/spec/containers/*/resources], ") +
		manifest.Deployment("web", 2, "workingDir: /a, resources: {requests: {cpu: 1}}"))
	east.Await(web, shown, "2 1 /a")
	east.Patch(web, "spec: {replicas: 7}")
	h.Fleet.Apply(manifest.Deployment("web", 3, "workingDir: /b, resources: {requests: {cpu: 2}}"))
	east.Await(web, shown, "7 1 /b")
	h.Fleet.Apply(deploymentsToEast(""))
	east.Await(web, shown, "3 2 /b")

	const robot, secrets = "serviceaccounts/robot", "{.imagePullSecrets[*].name}"
	account := func(secrets string) string { return manifest.Object("v1", "ServiceAccount", "robot", secrets) }
	h.Fleet.Apply(manifest.Propagate("v1", "ServiceAccount", manifest.To("east")) + account("imagePullSecrets: [{name: first}]"))
	east.Await(robot, secrets, "first")
	east.Patch(robot, "imagePullSecrets: [{name: local}, {name: first}]")
	edit(h, robot, "1")
	east.Want(robot, secrets, "local first")
	h.Fleet.Apply(account("imagePullSecrets: [{name: second}]"))
	east.Await(robot, secrets, "local second")
	h.Fleet.Apply(account(""))
	east.Await(robot, secrets, "local")
	edit(h, robot, "2")
	east.Want(robot, secrets, "local")
}

func immutableFields(_ *testing.T, h *hubtest.Hub) {
	const data = "persistentvolumeclaims/data"
	east := h.Member("east")
	h.Fleet.Apply(manifest.Deployment("web", 1, "") + deploymentsToEast("") +
		manifest.Object("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}") +
		manifest.Propagate("v1", "PersistentVolumeClaim", "onImmutableChange: Recreate, "+manifest.To("east")))
	east.AwaitPresent(web)
	east.AwaitPresent(data)
	first, claim := east.Field(web, manifest.UID), east.Field(data, manifest.UID)

	selector := func(value string) string {
		return override("selector", deployments, "plaintext: [{path: /spec/selector/matchLabels/app, operator: replace, value: "+value+"}, "+
			"{path: /spec/template/metadata/labels/app, operator: replace, value: other}]")
	}
	h.Fleet.Apply(selector("other") + override("modes", "apiVersion: v1, kind: PersistentVolumeClaim", "plaintext: [{path: /spec/accessModes/0, operator: replace, value: ReadWriteMany}]"))
	h.Fleet.AwaitContaining("resourcebindings/web-deployment", whyNot, "immutable; undo the edit, or set the policy's onImmutableChange to Recreate")
	h.Fleet.AwaitContaining("resourcebindings/data-persistentvolumeclaim", whyNot, "it holds data")

	// A manifest that could not be created either costs no running copy.
	h.Fleet.Apply(selector("mismatched"))
	h.Fleet.AwaitContaining("resourcebindings/web-deployment", whyNot, "does not match")
	h.Fleet.Apply(deploymentsToEast("onImmutableChange: Recreate, "))
	h.Fleet.Await("resourcebindings/web-deployment", "{.spec.onImmutableChange}", "Recreate")
	h.CatchUp()
	east.Want(web, manifest.UID, first)

	h.Fleet.Apply(selector("other"))
	east.Await(web, "{.spec.selector.matchLabels.app}", "other")
	east.Want(data, manifest.UID+"{.metadata.deletionTimestamp}", claim)
}

func immutablePod(_ *testing.T, h *hubtest.Hub) {
	const pod, shown = "pods/one", "{.spec.containers[0].image} {.spec.containers[0].workingDir}"
	east := h.Member("east")
	withImage := func(image string) string {
		return manifest.Object("v1", "Pod", "one", "spec: {containers: [{name: app, image: '"+image+"'}]}")
	}
	h.Fleet.Apply(withImage("app:latest") + manifest.Propagate("v1", "Pod", manifest.To("east")))
	east.Await(pod, shown, "app:latest ")
	h.Fleet.Apply(withImage("app:2"))
	east.Await(pod, shown, "app:2 ")

	h.Fleet.Apply(override("dir", "apiVersion: v1, kind: Pod", "plaintext: [{path: /spec/containers/0/workingDir, operator: add, value: /a}]"))
	h.Fleet.AwaitContaining("resourcebindings/one-pod", whyNot, "onImmutableChange")
	h.Fleet.Apply(manifest.Propagate("v1", "Pod", "onImmutableChange: Recreate, "+manifest.To("east")))
	east.Await(pod, shown, "app:2 /a")
}
