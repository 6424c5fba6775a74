package authored_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/authored"
	"github.com/skein-dev/skein/internal/plan/interpreter"
)

func parse(t *testing.T, fields string) (obj map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte("# flow style\n{"+fields+"}"), &obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func defaulter(obj map[string]any) authored.Defaulter {
	return interpreter.NewRegistry().For((&unstructured.Unstructured{Object: obj}).GroupVersionKind()).WithDefaults
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

const (
	pod = "apiVersion: v1, kind: Pod, metadata: {name: a}, "
	job = "apiVersion: batch/v1, kind: Job, metadata: {name: a}, "
)

func TestWhatWasWrittenComesBackFromItsDefaults(t *testing.T) {
	for name, manifest := range map[string]string{
		"a probe":                    pod + "spec: {containers: [{name: a, image: a, readinessProbe: {httpGet: {port: 80}}}]}",
		"a default that was written": pod + "spec: {dnsPolicy: ClusterFirst, containers: [{name: a, image: a, imagePullPolicy: Always}, {name: b, image: b}]}",
		"repeated names":             pod + "spec: {containers: [{name: a, image: a, env: [{name: A, value: '1'}, {name: A, value: '2'}]}]}",
		"empty values":               pod + "spec: {securityContext: {}, volumes: [{name: a, emptyDir: {}}], containers: [{name: a, image: a}]}",
		"a field of a later version": pod + "spec: {future: {a: [1]}, containers: [{name: a, image: a}]}",
		"an empty strategy":          "apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {updateStrategy: {}, volumeClaimTemplates: [{metadata: {name: a}}]}",
		"a driver":                   "apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}",
		"a webhook": "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}, " +
			"webhooks: [{name: a, clientConfig: {service: {name: a}}, rules: [{resources: [pods]}]}]",
	} {
		t.Run(name, func(t *testing.T) {
			written := parse(t, manifest)
			stored := authored.Completed(written, defaulter(written))
			if cmp.Equal(written, stored) {
				t.Fatal("the manifest gets no default")
			}
			equal(t, written, authored.Only(stored, authored.FieldsIn(written), defaulter(written)))
		})
	}
}

func TestSpellingOutDefaultsLeavesTheEssenceAsItIs(t *testing.T) {
	const spec = "spec: {volumes: [{name: a, secret: {secretName: a}}], containers: [{name: a, ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80%s}}}]}"
	written := parse(t, pod+fmt.Sprintf(spec, ""))
	essence := func(obj map[string]any) map[string]any { return authored.Essence(obj, defaulter(written)) }
	equal(t, written, essence(written))
	equal(t, written, essence(authored.Completed(written, defaulter(written))))
	edited := parse(t, pod+fmt.Sprintf(spec, ", scheme: HTTPS"))
	equal(t, edited, essence(edited))
}

func TestAFieldThatNobodyOwnsIsSentUnlessItIsTheDefault(t *testing.T) {
	for name, c := range map[string]struct{ written, stored, want string }{
		"a default that an edit has outdated": {
			written: pod + "spec: {containers: [{name: a, image: 'a:latest'}]}",
			stored:  pod + "spec: {containers: [{name: a, image: 'a:latest', imagePullPolicy: IfNotPresent}]}",
			want:    pod + "spec: {containers: [{name: a, image: 'a:latest', imagePullPolicy: IfNotPresent}]}",
		},
		"the alias of a service account": {
			written: pod + "spec: {serviceAccountName: a}", stored: pod + "spec: {serviceAccountName: a}",
			want: pod + "spec: {serviceAccountName: a, serviceAccount: a}",
		},
		"but not what was written as null": {written: pod + "spec: {securityContext: null}", stored: pod + "spec: {}", want: pod + "spec: {}"},
		"what the server made of stringData": {
			written: "apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}",
			stored:  "apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: Yg==}",
			want:    "apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: Yg==}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			stored := parse(t, c.stored)
			stored = authored.Completed(stored, defaulter(stored))
			equal(t, parse(t, c.want), authored.Only(stored, authored.FieldsIn(parse(t, c.written)), defaulter(stored)))
		})
	}
}

func TestAllIsSentWhenInDoubt(t *testing.T) {
	workQueue := parse(t, job+"spec: {parallelism: 1}")
	stored := authored.Completed(workQueue, defaulter(workQueue))
	equal(t, stored, authored.Only(stored, nil, defaulter(stored)))
	// Without its parallelism, the Job would be given completions.
	equal(t, stored, authored.Only(stored, authored.FieldsIn(parse(t, job+"spec: {}")), defaulter(stored)))

	unreadable := parse(t, pod+"spec: {dnsPolicy: ClusterFirst, priority: high}")
	equal(t, unreadable, authored.Only(unreadable, authored.FieldsIn(parse(t, "spec: {priority: high}")), defaulter(unreadable)))
}

func TestACustomResourcesAtomicListIsSentWhole(t *testing.T) {
	const herd = "apiVersion: farm.example/v1, kind: Herd, metadata: {name: a}, "
	stored := parse(t, herd+"spec: {fence: high, goats: [{name: a, horns: 2}]}")
	withDefaults := func(map[string]any) (map[string]any, error) { return stored, nil }
	got := authored.Only(stored, fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "goats")), withDefaults)
	equal(t, parse(t, herd+"spec: {goats: [{name: a, horns: 2}]}"), got)
}

func paths(fields *fieldpath.Set) (all []string) {
	for path := range fields.All() {
		all = append(all, path.String())
	}
	return all
}

func TestFieldsJoinTheAuthors(t *testing.T) {
	entry := func(manager string, operation metav1.ManagedFieldsOperationType, subresource, fields string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: operation, Subresource: subresource, FieldsV1: metav1.NewFieldsV1(fields)}
	}
	const annotation = "kubectl.kubernetes.io/last-applied-configuration"
	applied, _ := json.Marshal(parse(t, "spec: {applied: 1}"))
	obj := &unstructured.Unstructured{}
	obj.SetAnnotations(map[string]string{annotation: string(applied)})
	if fields := authored.Fields(obj); fields != nil {
		t.Errorf("without managed fields, got %v", fields)
	}

	obj.SetManagedFields([]metav1.ManagedFieldsEntry{
		entry("kubectl", "Update", "", fmt.Sprintf(`{"f:metadata":{"f:annotations":{"f:%s":{}}},"f:spec":{"f:defaulted":{}}}`, annotation)),
		entry("helm", "Apply", "", `{"f:spec":{"f:charted":{}}}`),
		entry("autoscaler", "Update", "scale", `{"f:spec":{"f:replicas":{}}}`),
		entry("controller", "Update", "status", `{"f:spec":{"f:ignored":{}}}`),
	})
	want := []string{".spec.applied", ".spec.charted", ".spec.replicas"}
	equal(t, want, paths(authored.Fields(obj)))

	authored.Record(obj, authored.Fields(obj))
	obj.SetManagedFields(nil)
	equal(t, want, paths(authored.Fields(obj)))
}

func TestMentionedMatchesItemsByTheKeyThatTheyGive(t *testing.T) {
	port := func(number int, field string) fieldpath.Path {
		return fieldpath.MakePathOrDie("ports", fieldpath.KeyByFields("port", number, "protocol", "TCP"), field)
	}
	fields := fieldpath.NewSet(port(80, "port"), port(80, "protocol"), port(80, "name"), port(81, "name"), fieldpath.MakePathOrDie("type"))
	got := authored.Mentioned(fields, parse(t, "type: null, ports: [{port: 80}, {port: 81, name: b}]"))
	equal(t, paths(fieldpath.NewSet(port(80, "port"), port(81, "name"))), paths(got))
}
