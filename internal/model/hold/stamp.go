package hold

import (
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// StampAnnotation is on a copy, and contains its Stamp. It is stored, so its name and form must not change.
const StampAnnotation = fleetv1alpha1.GroupName + "/applied"

// A Stamp says which manifest a copy was last written from, and at what point in the hub's history. A Work's status records the
// same, but the copy and the Work are in different stores, and either store may be restored from a backup.
type Stamp struct {
	// Manifest is the manifest's digest. It is empty for a copy that has no stamp.
	Manifest string
	// Era is the start of the hub's era in Unix seconds, and Revision the Work's resourceVersion.
	Era, Revision int64
}

// NewStamp returns the stamp for a manifest of work.
func NewStamp(manifest string, era Era, work metav1.Object) Stamp {
	revision, _ := strconv.ParseInt(work.GetResourceVersion(), 10, 64) // etcd's revisions are numbers
	return Stamp{Manifest: manifest, Era: era.Start.Unix(), Revision: revision}
}

// StampOf reads a copy's stamp. One that is missing or malformed is the zero Stamp.
func StampOf(obj metav1.Object) Stamp {
	parts := strings.Split(obj.GetAnnotations()[StampAnnotation], ".")
	if len(parts) != 3 {
		return Stamp{}
	}
	era, err1 := strconv.ParseInt(parts[1], 10, 64)
	revision, err2 := strconv.ParseInt(parts[2], 10, 64)
	if err1 != nil || err2 != nil {
		return Stamp{}
	}
	return Stamp{Manifest: parts[0], Era: era, Revision: revision}
}

func (s Stamp) String() string { return fmt.Sprintf("%s.%d.%d", s.Manifest, s.Era, s.Revision) }

// After reports whether s was made later in the hub's history than other.
func (s Stamp) After(other Stamp) bool {
	return s.Manifest != "" && (s.Era > other.Era || s.Era == other.Era && s.Revision > other.Revision)
}
