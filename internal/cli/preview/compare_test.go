package preview

import (
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

func inEast(data, spec, reason string) side {
	return side{works: map[string]*workv1alpha1.Work{"east": fixture.Parse[workv1alpha1.Work](
		"{spec: {" + spec + " workload: {manifests: [{apiVersion: v1, kind: ConfigMap, data: {" + data + "}}]}}, status: {conditions: [{type: Applied, reason: " + reason + "}]}}")}}
}

func TestAPreviewFollowsHowACopyIsHandled(t *testing.T) {
	const createOnly, recreate = "createOnlyFields: [/data/a],", "onImmutableChange: Recreate,"
	for name, c := range map[string]struct {
		before, after side
		differs       bool
		note          string
	}{
		"an edit of a create-only field": {before: inEast("a: x", createOnly, "Fine"), after: inEast("a: z", createOnly, "Fine")},
		"an edit under Recreate":         {inEast("a: x", recreate, "Fine"), inEast("a: z", recreate, "Fine"), true, "If the diff changes an immutable field"},
		"Recreate for a refused edit":    {inEast("a: x", "", "Immutable"), inEast("a: x", recreate, "Immutable"), false, "would be deleted and created again"},
		"Recreate alone":                 {before: inEast("a: x", "", "Fine"), after: inEast("a: x", recreate, "Fine")},
	} {
		shown, err := diffs(template.Key{}, c.before.works, c.after.works)
		notes := strings.Join(recreations(c.before, c.after, shown), "")
		if err != nil || len(shown) > 0 != c.differs || !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%s: got the diffs %q, the notes %q and the error %v", name, shown, notes, err)
		}
	}
}
