package preview

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
)

func (p *previewer) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// warnAbout adds the server's warnings, the templates that would go nowhere, and what could not be read.
func (p *previewer) warnAbout(edits []edit) {
	for _, e := range edits {
		key := template.KeyOf(e.applied)
		for _, warning := range e.warnings {
			if warning = unanswered(warning, e, edits); warning != "" {
				p.warn("%s: %s", key.Title(), warning)
			}
		}
		if plan, ok := p.planned[key]; ok && e.changed && !plan.followed() {
			p.warn("%s would be sent to no cluster: %s", key.Title(), plan.Claim.Why)
		}
	}
	for _, unread := range p.after.Unread() {
		p.warn("could not read %s", unread)
	}
}

// aboutSelectors matches the start of each part of the server's warning on selectors, and selectorIndex each selector in that.
var (
	aboutSelectors = regexp.MustCompile(`^spec\.resourceSelectors(\[\d+\](?:, \[\d+\])*): `)
	selectorIndex  = regexp.MustCompile(`\d+`)
)

// unanswered returns a warning without the selectors that match a new object of the input, or "" if none is left. The server sees
// one object at a time, and so finds that those match nothing.
func unanswered(warning string, about edit, edits []edit) string {
	obj, _ := simulate.Decode(about.applied) // Planning has decoded it already.
	policy, ok := obj.(metav1.Object)
	if !ok || !aboutSelectors.MatchString(warning) {
		return warning
	}
	selectors := claim.SelectorsOf(policy)
	var parts []string
	for part := range strings.SplitSeq(warning, "; ") {
		start := aboutSelectors.FindStringSubmatch(part)
		if start == nil {
			parts = append(parts, part)
			continue
		}
		open := slices.DeleteFunc(selectorIndex.FindAllString(start[1], -1), func(text string) bool {
			i, err := strconv.Atoi(text)
			return err == nil && i < len(selectors) &&
				slices.ContainsFunc(edits, func(e edit) bool { return e.changed && claim.Match(selectors[i:i+1], e.applied) != claim.NoMatch })
		})
		if len(open) > 0 {
			parts = append(parts, fmt.Sprintf("spec.resourceSelectors[%s]: %s", strings.Join(open, "], ["), part[len(start[0]):]))
		}
	}
	return strings.Join(parts, "; ")
}
