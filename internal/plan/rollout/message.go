package rollout

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/advice"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Standing takes a policy's status message apart: why the rollout stands where it does, and what a person can do about it.
func Standing(p fleetv1alpha1.Rollout) (why string, next []advice.Action) {
	next = advice.ForRollout(types.NamespacedName{Namespace: p.GetNamespace(), Name: p.GetName()}, p.GetStatus())
	return strings.TrimSuffix(p.GetStatus().Message, sentences(next)), next
}

// say sets the status message, which ends in the commands that suit the present phase.
func (s *step) say(why string) {
	s.status.Message = why + sentences(advice.ForRollout(s.Policy, s.status))
}

func sentences(actions []advice.Action) string {
	var text strings.Builder
	for _, action := range actions {
		fmt.Fprintf(&text, ". %s, run `%s`", action.Purpose, action.Command)
	}
	return text.String()
}
