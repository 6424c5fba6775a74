package bindingstatus

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	// detailBudget is how many bytes of statuses, messages and drift a binding has over all its clusters before they are abridged.
	// A binding that the store refused would keep its last news, good or bad, for ever.
	detailBudget = 768 << 10
	// leastShare is what a cluster keeps, however many there are.
	leastShare = 512
	// shortValue is the size up to which a field of a status is always kept, as a count or a phase is.
	shortValue = 64
)

// abridge returns the items with less detail, if they have too much together. Their verdicts and reasons stay as they are, and the
// Works have all the detail. So does a status from which runFailed would otherwise read something else, since a failed run that is not
// known for one is started again elsewhere.
func abridge(
	items []workv1alpha2.AggregatedStatusItem, preserved []policyv1alpha1.StatePreservationRule, runFailed func(*runtime.RawExtension) bool,
) []workv1alpha2.AggregatedStatusItem {
	total := 0
	for i := range items {
		total += detailOf(&items[i])
	}
	if total <= detailBudget {
		return items
	}
	items, share := slices.Clone(items), max(detailBudget/len(items), leastShare)
	for i := range items {
		item := &items[i]
		if detailOf(item) <= share {
			continue
		}
		item.AppliedMessage, item.HealthMessage = cut(item.AppliedMessage, share/4), cut(item.HealthMessage, share/4)
		if item.Drift != nil {
			drift := *item.Drift
			for len(drift.Fields) > 1 { // One is kept, so that the drift can still be described.
				drift.Fields, drift.OmittedFields = drift.Fields[:len(drift.Fields)-1], drift.OmittedFields+1
			}
			item.Drift = &drift
		}
		if excess := detailOf(item) - share; excess > 0 && item.Status != nil {
			if shrunk := (&runtime.RawExtension{Raw: shrink(item.Status.Raw, excess, preserved)}); runFailed(shrunk) == runFailed(item.Status) {
				item.Status = shrunk
			}
		}
	}
	return items
}

func detailOf(item *workv1alpha2.AggregatedStatusItem) int {
	size := len(item.AppliedMessage) + len(item.HealthMessage)
	if item.Status != nil {
		size += len(item.Status.Raw)
	}
	if item.Drift != nil {
		for _, field := range item.Drift.Fields {
			size += len(field.Path) + len(field.Manager)
		}
	}
	return size
}

func cut(message string, size int) string {
	if len(message) <= size {
		return message
	}
	return strings.ToValidUTF8(message[:size], "") + "..."
}

// A verdict is the part of a condition from which scheduling and failover read whether a copy has ended or failed. Its fields are in
// alphabetical order, as they are in a status that has been stored.
type verdict struct {
	Reason string `json:"reason,omitempty"`
	Status string `json:"status"`
	Type   string `json:"type"`
}

// shrink takes at least excess bytes out of a status if it can: first all of its conditions but their verdicts, and then the long
// values in its other fields, from the largest field down. It leaves a field whole if a rule for preserving state may read it.
func shrink(status []byte, excess int, preserved []policyv1alpha1.StatePreservationRule) []byte {
	const conditions = "conditions"
	var fields map[string]json.RawMessage
	if json.Unmarshal(status, &fields) != nil {
		return status
	}
	read := func(name string) bool {
		return slices.ContainsFunc(preserved, func(rule policyv1alpha1.StatePreservationRule) bool {
			return strings.Contains(rule.JSONPath, name) || strings.Contains(rule.JSONPath, "..") || strings.Contains(rule.JSONPath, "*")
		})
	}
	var verdicts []verdict
	if !read(conditions) && json.Unmarshal(fields[conditions], &verdicts) == nil {
		short, _ := json.Marshal(verdicts) // strings always encode
		excess -= len(fields[conditions]) - len(short)
		fields[conditions] = short
	}
	largestFirst := func(a, b string) int { return cmp.Or(len(fields[b])-len(fields[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(fields), largestFirst) {
		if excess > 0 && name != conditions && !read(name) {
			excess -= len(fields[name])
			keepShortValues(fields, name)
			excess += len(fields[name])
		}
	}
	shrunk, _ := json.Marshal(fields) // The values have been parsed.
	return shrunk
}

// keepShortValues reduces a field to the short values in it, such as a phase beside a long message. It deletes a field that has none,
// or very many.
func keepShortValues(fields map[string]json.RawMessage, name string) {
	if len(fields[name]) <= shortValue {
		return
	}
	var inner map[string]json.RawMessage
	_ = json.Unmarshal(fields[name], &inner) // What is no object has no inner values.
	for key := range inner {
		keepShortValues(inner, key)
	}
	fields[name], _ = json.Marshal(inner)
	if len(inner) == 0 || len(fields[name]) > leastShare {
		delete(fields, name)
	}
}
