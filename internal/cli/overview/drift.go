package overview

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Drift is a copy that was changed or deleted in its member. Its row names the template.
type Drift struct {
	Row
	// Workload is the template's ID.
	Workload      string      `json:"workload"`
	Cluster       string      `json:"cluster"`
	DetectedAt    metav1.Time `json:"detectedAt"`
	Deleted       bool        `json:"deleted,omitempty"`
	Fields        []Field     `json:"fields,omitempty"`
	OmittedFields int32       `json:"omittedFields,omitempty"`
}

// Field is one that drifted, and the field manager that changed it.
type Field struct {
	Path    string `json:"path"`
	Manager string `json:"manager,omitempty"`
}

func driftOf(key template.Key, cluster string, drift *workv1alpha2.Drift) *Drift {
	d := &Drift{
		Row: newRow(key, is(Warning, "Drifted", driftMessage(drift))), Workload: key.String(), Cluster: cluster,
		DetectedAt: drift.DetectedAt, Deleted: drift.Deleted, OmittedFields: drift.OmittedFields,
	}
	d.ID += "/" + cluster
	if drift.RepairedAt != nil {
		d.Severity, d.State = OK, "Repaired"
	}
	for _, field := range drift.Fields {
		d.Fields = append(d.Fields, Field{Path: field.Path, Manager: field.Manager})
	}
	return d
}

func driftMessage(drift *workv1alpha2.Drift) string {
	if drift.Deleted {
		return "The copy was deleted"
	}
	shown := drift.Fields[:min(len(drift.Fields), 2)]
	changes := make([]string, len(shown))
	for i, field := range shown {
		changes[i] = field.Path
		if field.Manager != "" {
			changes[i] += " by " + field.Manager
		}
	}
	return "Changed " + andMore(changes, len(drift.Fields)-len(shown)+int(drift.OmittedFields))
}
