package placement

import (
	"testing"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
)

func TestAHelmRecordThatWasSentUnnamedIsWithdrawn(t *testing.T) {
	const name = "sh.helm.release.v1.shop.v1"
	record := "{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: " + name + ", labels: {owner: helm}}}"
	selecting := func(more string) string {
		return `{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: shop, name: p},
			spec: {` + toA + ` resourceSelectors: [{apiVersion: v1, kind: Secret, ` + more + `}]}}`
	}
	for last, want := range map[string]string{selecting("name: " + name): "p a", selecting(""): "unbound", "delete p": "a frozen"} {
		w := newWorld()
		for _, step := range []string{record, selecting("name: " + name), last} {
			w.play(t, step)
		}
		if got := w.describe(name); got != want {
			t.Errorf("after %s: got %q, want %q", last, got, want)
		}
	}
}

func TestAHelmRecordIsNoDependencyByItsLabels(t *testing.T) {
	for name, want := range map[string]bool{"sh.helm.release.v1.shop.v1": false, "key": true} {
		w := newWorld()
		w.do("{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: " + name + ", labels: {owner: helm}}}")
		key := template.Key{Kind: "Secret", Namespace: "shop", Name: name}
		record := bindingmeta.Record{Selectors: map[string][]string{bindingmeta.KindAndNamespace(key).String(): {"owner"}}}
		if got := record.Selects(w.templates[key]); got != want {
			t.Errorf("%s is selected: %t", name, got)
		}
	}
}
