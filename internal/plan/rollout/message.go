package rollout

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/advice"
	"github.com/skein-dev/skein/internal/model/helm"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Standing takes a policy's status message apart: why the rollout stands where it does, and what a person can do about it.
func Standing(p fleetv1alpha1.Rollout) (why string, next []advice.Action) {
	next = advice.ForRollout(types.NamespacedName{Namespace: p.GetNamespace(), Name: p.GetName()}, p.GetStatus(), releasesIn(p.GetStatus().Message)...)
	return strings.TrimSuffix(p.GetStatus().Message, sentences(next)), next
}

// say sets the status message, which ends in the commands that suit the present phase.
func (s *step) say(why string) {
	s.status.Message = why + sentences(advice.ForRollout(s.Policy, s.status, nameable(s.Releases)...))
}

// maxReleases is the most Helm releases that a message gives a command for.
const maxReleases = 3

var (
	// releaseName is a name that Helm accepts, and that needs no quotes.
	releaseName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,62}$`)
	// rollbackCommand finds the releases in a message, which is the only part of a status that names them.
	rollbackCommand = regexp.MustCompile("run `helm rollback (\\S+) -n (\\S+)`")
)

// nameable returns the first few releases, each once. It leaves out those that Helm cannot have made, since anyone can write the
// annotations that name one.
func nameable(releases []helm.Release) []helm.Release {
	releases = slices.DeleteFunc(slices.Clone(releases), func(r helm.Release) bool {
		return !releaseName.MatchString(r.Name) || !releaseName.MatchString(r.Namespace)
	})
	slices.SortFunc(releases, func(a, b helm.Release) int { return strings.Compare(a.String(), b.String()) })
	releases = slices.Compact(releases)
	return releases[:min(len(releases), maxReleases)]
}

func releasesIn(message string) (releases []helm.Release) {
	for _, match := range rollbackCommand.FindAllStringSubmatch(message, -1) {
		releases = append(releases, helm.Release{Name: match[1], Namespace: match[2]})
	}
	return nameable(releases)
}

func sentences(actions []advice.Action) string {
	var text strings.Builder
	for _, action := range actions {
		fmt.Fprintf(&text, ". %s, run `%s`", action.Purpose, action.Command)
	}
	return text.String()
}
