package execution_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

// kilnCRD has the field hold in v1alpha1, and calls it paused in v1.
func kilnCRD(group, conversion string, members bool) string {
	version := func(name, field string, storage bool) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, required: [spec],
			x-kubernetes-preserve-unknown-fields: true, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: %t,
			properties: {%s: {type: boolean}, heat: {type: integer, default: 900}}}}}}}`, name, storage, members, field)
	}
	text := manifest.Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "kilns."+group, fmt.Sprintf(
		"spec: {group: %s, scope: Namespaced, names: {kind: Kiln, plural: kilns}, %s versions: [%s, %s]}",
		group, conversion, version("v1alpha1", "hold", false), version("v1", "paused", true)))
	return strings.ReplaceAll(text, "x-kubernetes-preserve-unknown-fields: false,", "")
}

func unconvertible(t *testing.T, h *hubtest.Hub) {
	const kiln = "kilns/one"
	group, east := h.Namespace+".example", h.Member("east")
	in := func(version string) dynamic.ResourceInterface {
		return dynamic.NewForConfigOrDie(h.Fleet.Config).Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: "kilns"}).Namespace(h.Namespace)
	}
	read := func(version string) *unstructured.Unstructured {
		t.Helper()
		obj, err := in(version).Get(t.Context(), "one", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return obj
	}
	wantSpec := func(obj *unstructured.Unstructured, want string) {
		t.Helper()
		if got := fmt.Sprint(obj.Object["spec"]); got != want {
			t.Fatalf("in %s the spec is %s, want %s", obj.GetAPIVersion(), got, want)
		}
	}
	refused := func(_ *unstructured.Unstructured, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "written") {
			t.Fatalf("got %v, want a refusal that names the written version", err)
		}
	}

	// The member's own CRD keeps every field, and so shows what it was sent.
	east.Apply(kilnCRD(group, "", true))
	h.Fleet.Apply(kilnCRD(group, "conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: absent}}}},", false))
	h.Fleet.Await("customresourcedefinitions/kilns."+group, "{.status.acceptedNames.kind} {.spec.conversion.strategy}", "Kiln Webhook")
	h.Fleet.Apply(manifest.Object(group+"/v1alpha1", "Kiln", "one", "spec: {hold: true}") + manifest.Propagate(group+"/v1", "Kiln", manifest.To("east")))
	east.Await(kiln, `{.spec} {.metadata.managedFields[?(@.manager=="skein")].apiVersion}`, `{"heat":900,"hold":true} `+group+"/v1alpha1")
	if owned := east.Field(kiln, skeinsOwn); strings.Contains(owned, "heat") {
		t.Errorf("Skein owns the schema's default: %s", owned)
	}
	east.PatchStatus(kiln, "{phase: Firing}")
	h.Eventually("the template has a status", func() bool { return strings.Contains(fmt.Sprint(read("v1alpha1").Object["status"]), "Firing") })

	view := read("v1")
	wantSpec(view, "<nil>")
	wantSpec(template.AsWritten(view), "map[heat:900 hold:true]")

	refused(in("v1").Patch(t.Context(), "one", types.MergePatchType, []byte(`{"spec":{"heat":1}}`), metav1.PatchOptions{}))
	view.Object["spec"] = map[string]any{"heat": int64(1)}
	view.SetResourceVersion(read("v1").GetResourceVersion())
	refused(in("v1").Update(t.Context(), view, metav1.UpdateOptions{}))
	partial := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/v1", "kind": "Kiln", "spec": view.Object["spec"]}}
	refused(in("v1").Apply(t.Context(), "one", partial, metav1.ApplyOptions{FieldManager: "another", Force: true}))
	view.SetName("two")
	view.SetResourceVersion("")
	refused(in("v1").Create(t.Context(), view, metav1.CreateOptions{}))

	edit(h, kiln, "1") // in v1, which is preferred
	wantSpec(read("v1alpha1"), "map[heat:900 hold:true]")

	h.Fleet.Apply(manifest.Object(group+"/v1", "Kiln", "one", "spec: {paused: true}"))
	wantSpec(read("v1"), "map[heat:900 paused:true]")
	wantSpec(read("v1alpha1"), "<nil>")
	east.Await(kiln, `{.spec.paused} {.metadata.managedFields[?(@.manager=="skein")].apiVersion}`, "true "+group+"/v1")

	// The garbage collector lifts its finalizer through the preferred version.
	h.Fleet.Apply(manifest.Object(group+"/v1alpha1", "Kiln", "one", "spec: {hold: false}"))
	east.Await(kiln, "{.spec.hold}", "false")
	if err := h.Fleet.TryDelete(kiln, metav1.DeletePropagationForeground); err != nil {
		t.Fatal(err)
	}
	east.AwaitGone(kiln)
	h.Fleet.AwaitGone(kiln)
}
