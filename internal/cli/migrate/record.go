package migrate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// The migration record lists every object that has been copied, so that a later run brings back nothing that was deleted since. It
// is a set of ConfigMaps in the fleet's skein-system, from which nothing is propagated.
const (
	recordLabel = fleetv1alpha1.GroupName + "/migrated"
	recordField = "objects"
	// recordPageSize is a number of keys that fits in a ConfigMap, however long they are.
	recordPageSize = 1500
)

// recorded reads the fleet's migration record.
func (v Inventory) recorded() sets.Set[template.Key] {
	keys := sets.New[template.Key]()
	for key, obj := range v {
		if key.Namespace != fleetv1alpha1.SystemNamespace || obj.GetLabels()[recordLabel] == "" {
			continue
		}
		text, _, _ := unstructured.NestedString(obj.Object, "data", recordField)
		for line := range strings.SplitSeq(text, "\n") {
			if key, ok := template.ParseKey(line); ok {
				keys.Insert(key)
			}
		}
	}
	return keys
}

// recordPages returns the ConfigMaps that add keys to the migration record.
func recordPages(keys []template.Key) (pages []*corev1.ConfigMap) {
	for page := range slices.Chunk(keys, recordPageSize) {
		var text strings.Builder
		for _, key := range page {
			text.WriteString(key.String() + "\n")
		}
		pages = append(pages, &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: fleetv1alpha1.SystemNamespace, GenerateName: "migrated-", Labels: map[string]string{recordLabel: "true"}},
			Data:       map[string]string{recordField: text.String()},
		})
	}
	return pages
}
