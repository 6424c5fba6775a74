package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/cli/preview"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/plan/rollout"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// differ is one call of Diff.
type differ struct {
	*archive
	from, to int64
	// sections has each text once, though many templates share an override.
	sections []string
}

// Diff prints how the templates and their overrides differ between two revisions. They default to the
// newest, and to the last good one before it.
func (r *Rollout) Diff(ctx context.Context, from, to int64, out io.Writer) (err error) {
	to = cmp.Or(to, r.Policy.GetStatus().Revision)
	if from == 0 {
		if from, err = r.goodBefore(to, "--from"); err != nil {
			return err
		}
	}
	d := &differ{from: from, to: to}
	if d.archive, err = r.readArchive(ctx, from, to); err != nil {
		return err
	}
	for _, h := range d.histories {
		before, after := h.At(from, ""), h.At(to, "")
		switch {
		case !h.Has(from) && !h.Has(to):
		case !h.Has(from):
			err = d.wholeTemplate(after, true)
		case !h.Has(to):
			err = d.wholeTemplate(before, false)
		case onlyCopies(h, from) != onlyCopies(h, to):
			d.add(fmt.Sprintf("%s differs, but was edited before the policy recorded it.\n", rollout.SourceOf(after).Title()))
		default:
			d.ownCopies(h)
			err = errors.Join(d.templates(ctx, before, after), d.overrideRules(before, after))
		}
		if err != nil {
			return err
		}
	}
	return printers.WriteEscaped(out, strings.Join(d.sections, ""))
}

func (d *differ) add(text string) {
	if !slices.Contains(d.sections, text) {
		d.sections = append(d.sections, text)
	}
}

func (d *differ) compare(key template.Key, before, after *unstructured.Unstructured) error {
	text, err := preview.Diff(fmt.Sprintf("revision-%d/%s", d.from, key), fmt.Sprintf("revision-%d/%s", d.to, key), before, after)
	d.add(text)
	return err
}

func (d *differ) templates(ctx context.Context, before, after fleetv1alpha1.Snapshot) error {
	old, err1 := rollout.TemplateIn(before)
	updated, err2 := rollout.TemplateIn(after)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if err := rollout.ScaleLike(ctx, d.present.Kind(old), old, updated); err != nil { // Replicas are no part of a revision.
		return err
	}
	render.Unmark(old) // Unmark also drops empty labels and annotations.
	render.Unmark(updated)
	return d.compare(rollout.SourceOf(after), old, updated)
}

// wholeTemplate shows a template that is in only one of the revisions.
func (d *differ) wholeTemplate(s fleetv1alpha1.Snapshot, added bool) error {
	obj, err := rollout.TemplateIn(s)
	if err != nil {
		return err
	}
	render.Unmark(obj)
	if added {
		return d.compare(rollout.SourceOf(s), nil, obj)
	}
	return d.compare(rollout.SourceOf(s), obj, nil)
}

// ownCopies names the clusters whose copy changes though the template and its overrides may not.
func (d *differ) ownCopies(h rollout.History) {
	for _, s := range h {
		if cluster := s.GetSpec().Template.Cluster; cluster != "" && (h.At(d.from, cluster) == s) != (h.At(d.to, cluster) == s) {
			d.add(fmt.Sprintf("%s is rendered differently for %s, as after a relabel or an edited customization.\n", rollout.SourceOf(s).Title(), cluster))
		}
	}
}

func (d *differ) overrideRules(before, after fleetv1alpha1.Snapshot) error {
	old, unreadBefore := d.overrides(before)
	updated, unreadAfter := d.overrides(after)
	if !slices.Equal(unreadBefore, unreadAfter) {
		d.add(fmt.Sprintf("The ClusterOverridePolicies of %s differ, and you may not read their snapshots.\n", rollout.SourceOf(after).Title()))
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(updated))
	slices.SortFunc(keys, template.Key.Compare)
	for _, key := range slices.Compact(keys) {
		switch a, b := old[key], updated[key]; {
		case a != nil && b != nil && rollout.SameRules(rollout.OverrideIn(a), rollout.OverrideIn(b)):
		case maySelectSecrets(a) || maySelectSecrets(b):
			d.add(fmt.Sprintf("%s differs. It can select Secrets, so its rules are not shown.\n", key.Title()))
		default:
			if err := d.compare(key, rulesOf(a), rulesOf(b)); err != nil {
				return err
			}
		}
	}
	return nil
}

func maySelectSecrets(override fleetv1alpha1.Snapshot) bool {
	if override == nil {
		return false
	}
	selectors := override.GetSpec().Override.ResourceSelectors
	return len(selectors) == 0 || slices.ContainsFunc(selectors, func(s policyv1alpha1.ResourceSelector) bool {
		return claim.TakesKind(&s, schema.GroupKind{Kind: "Secret"})
	})
}

func rulesOf(override fleetv1alpha1.Snapshot) *unstructured.Unstructured {
	if override == nil {
		return nil
	}
	spec, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(override.GetSpec().Override) // It was decoded from JSON.
	return &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
}
