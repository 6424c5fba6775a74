package drift

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/model/workmeta"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Reason is the reason of the conditions and Events that report drift.
const Reason = workmeta.ReasonDrifted

const (
	maxFields = 10
	// maxPath and maxValue are in characters.
	maxPath  = 400
	maxValue = 200
	// lead is how many characters of two long values' common prefix are shown before their first difference.
	lead = 20

	masked = "***"
)

// describe formats one difference in obj. Nil stands for an absent value.
func describe(obj *unstructured.Unstructured, path fieldpath.Path, wanted, found any) workv1alpha2.DriftedField {
	secret := obj.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
	text := func(v any) []rune {
		switch {
		case v == nil:
			return nil
		case secret:
			return []rune(masked)
		}
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(v) // what was decoded from JSON always encodes
		return []rune(strings.TrimSpace(encoded.String()))
	}
	want, have := text(wanted), text(found)
	common := 0
	for max(len(want), len(have)) > maxValue && common < min(len(want), len(have)) && want[common] == have[common] {
		common++
	}
	from := max(0, common-lead)
	return workv1alpha2.DriftedField{
		Path: excerpt([]rune(path.String()), 0, maxPath), Wanted: excerpt(want, from, maxValue), Found: excerpt(have, from, maxValue),
	}
}

// excerpt returns at most so many characters of text, with a mark where it is cut.
func excerpt(text []rune, from, most int) string {
	if from > 0 {
		text = append([]rune{'…'}, text[from:]...)
	}
	if len(text) > most {
		return string(text[:most-1]) + "…"
	}
	return string(text)
}

// Lasts reports whether d, which may be nil, records drift that has not been repaired.
func Lasts(d *workv1alpha2.Drift) bool { return d != nil && d.RepairedAt == nil }

// Changed returns the record of a copy that differs in fields. Drift that lasts keeps the time it was first seen.
func Changed(earlier *workv1alpha2.Drift, fields []workv1alpha2.DriftedField, now time.Time) *workv1alpha2.Drift {
	kept := min(len(fields), maxFields)
	d := &workv1alpha2.Drift{DetectedAt: metav1.NewTime(now).Rfc3339Copy(), Fields: fields[:kept], OmittedFields: int32(len(fields) - kept)}
	if Lasts(earlier) {
		d.DetectedAt = earlier.DetectedAt
	}
	return d
}

// Deleted is Changed for a copy that has gone.
func Deleted(earlier *workv1alpha2.Drift, now time.Time) *workv1alpha2.Drift {
	d := Changed(earlier, nil, now)
	d.Deleted = true
	return d
}

// Repaired returns d, which may be nil, with its repair time set. It does not modify d.
func Repaired(d *workv1alpha2.Drift, now time.Time) *workv1alpha2.Drift {
	if Lasts(d) {
		d = d.DeepCopy()
		d.RepairedAt = new(metav1.NewTime(now).Rfc3339Copy())
	}
	return d
}

// WithoutValues returns a copy of d, which may be nil, without the field values. The result is safe for users who may not read
// Works.
func WithoutValues(d *workv1alpha2.Drift) *workv1alpha2.Drift {
	d = d.DeepCopy()
	if d != nil {
		for i := range d.Fields {
			d.Fields[i].Wanted, d.Fields[i].Found = "", ""
		}
	}
	return d
}

// Summary says what happened to a copy, as "was deleted". It quotes no value.
func Summary(d *workv1alpha2.Drift) string {
	if d.Deleted {
		return "was deleted"
	}
	return "was changed in " + list(d.Fields, int(d.OmittedFields), func(f workv1alpha2.DriftedField) string {
		if f.Manager == "" {
			return f.Path
		}
		return f.Path + " by " + f.Manager
	})
}

// Paths names the first few fields.
func Paths(fields []workv1alpha2.DriftedField) string {
	kept := min(len(fields), maxFields)
	return list(fields[:kept], len(fields)-kept, func(f workv1alpha2.DriftedField) string { return f.Path })
}

func list(fields []workv1alpha2.DriftedField, more int, word func(workv1alpha2.DriftedField) string) string {
	var words []string
	for _, f := range fields {
		words = append(words, word(f))
	}
	if more > 0 {
		words = append(words, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(words, ", ")
}
