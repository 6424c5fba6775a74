package helm_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	"github.com/skein-dev/skein/internal/testing/helmtest"
)

func object(kind, metadata string) string {
	return fmt.Sprintf("{apiVersion: %s, metadata: {%s}}\n", kind, metadata)
}

const (
	job = "batch/v1, kind: Job"
	crd = "apiextensions.k8s.io/v1, kind: CustomResourceDefinition"
)

func read(namespace, secret string) (*helm.Record, error) {
	obj := fixture.Parse[unstructured.Unstructured](secret)
	obj.SetNamespace(namespace)
	return helm.ReadRecord(obj)
}

func TestARecordListsItsHooksAndCRDs(t *testing.T) {
	withFiles := func(files map[string]string) string { return helmtest.Record("shop", 1, files) }
	for name, c := range map[string]struct{ secret, want, err string }{
		"neither":                {secret: withFiles(nil), want: "[] []"},
		"hooks":                  {secret: helmtest.Record("shop", 1, nil, object(job, "name: a"), object(job, "name: b, namespace: shop")), want: "[Job.batch//a Job.batch//b] []"},
		"a hook elsewhere":       {secret: helmtest.Record("shop", 1, nil, object(job, "name: a, namespace: other")), want: "[] []"},
		"several CRDs in a file": {secret: withFiles(map[string]string{"crds/x/a.yaml": object(crd, "name: a.x") + "---\n[\n---\n" + object(crd, "name: b.x")}), want: "[] [a.x b.x]"},
		"other files and kinds":  {secret: withFiles(map[string]string{"a.yaml": object(crd, "name: a.x"), "crds/a.md": object(crd, "name: a.x"), "crds/b.yaml": object(job, "name: b")}), want: "[] []"},
		"a name that is none":    {secret: withFiles(map[string]string{"crds/a.yaml": object(crd, "name: a.x Secret/other/key")}), want: "[] []"},
		"too many documents":     {secret: withFiles(map[string]string{"crds/a.yaml": strings.Repeat("a: b\n---\n", 2000) + object(crd, "name: a.x")}), want: "[] []"},
		"another type":           {secret: strings.Replace(helmtest.Record("shop", 1, nil, object(job, "name: a")), "helm.sh/release.v1", "Opaque", 1), want: "[] []"},
		"no JSON":                {secret: helmtest.RecordOf("shop", 1, []byte("password")), want: "[] []", err: "data.release is not a release as Helm encodes it"},
		"too large":              {secret: helmtest.RecordOf("shop", 1, bytes.Repeat([]byte(" "), 33<<20)), want: "[] []", err: "data.release unpacks to more than 32 MiB"},
	} {
		r, err := read("shop", c.secret)
		var message string
		if err != nil {
			message = err.Error()
		}
		if got := fmt.Sprint(r.Hooks, r.CRDs); got != c.want || message != c.err {
			t.Errorf("%s: got %s and the error %q, want %s and %q", name, got, message, c.want, c.err)
		}
	}
}

func TestARecordSpeaksOnlyOfItsOwnNamespace(t *testing.T) {
	record, err := read("shop", helmtest.Record("web", 1, map[string]string{"crds/a.yaml": object(crd, "name: a.x")}, object(job, "name: a")))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		metadata string
		known    []string
		want     string
	}{
		"a hook":                       {"name: a, namespace: shop, " + helmtest.Hook, nil, "[shop/web] [a.x]"},
		"a hook that is known already": {"name: a, namespace: shop, " + helmtest.Hook, []string{"shop/web"}, "[shop/web] [a.x]"},
		"a hook whose record has gone": {"name: old, namespace: shop, " + helmtest.Hook, []string{"shop/web"}, "[shop/web] [a.x]"},
		"another chart's hook":         {"name: b, namespace: shop, " + helmtest.Hook, nil, "[] []"},
		"a hook elsewhere":             {"name: a, namespace: other, " + helmtest.Hook, nil, "[] []"},
		"no hook, of a hook's name":    {"name: a, namespace: shop", nil, "[] []"},
		"an ordinary object":           {"name: c, namespace: shop, " + helmtest.Of("shop", "web"), nil, "[] [a.x]"},
		"one elsewhere":                {"name: c, namespace: other, " + helmtest.Of("shop", "web"), nil, "[] []"},
	} {
		obj := fixture.Parse[unstructured.Unstructured](object(job, c.metadata))
		before := fmt.Sprint(obj.Object)
		marked := helm.Mark(obj, []*helm.Record{record, record}, c.known)
		if got := fmt.Sprint(template.HookMark.Of(marked), template.CRDsMark.Of(marked)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if fmt.Sprint(obj.Object) != before || fmt.Sprint(template.Unmarked(marked).Object) != before {
			t.Errorf("%s: a mark is left on the object", name)
		}
	}
}
