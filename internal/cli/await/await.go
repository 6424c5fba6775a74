// Package await waits until templates, as they are now, have reached their clusters. A binding's status counts only if it names
// the template's present revision, so a wait never passes on an earlier edit. The package only reads.
package await

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/placement"
	"github.com/skein-dev/skein/internal/plan/render"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// pollInterval is how often the fleet is read. Polling outlasts a restart of either server.
const pollInterval = 500 * time.Millisecond

// Goal is how far the templates must have come.
type Goal string

const (
	// Applied means that every cluster has the template.
	Applied Goal = "applied"
	// Ready means that every copy is healthy too.
	Ready Goal = "ready"
)

// errHopeless marks an error that no wait will end.
var errHopeless = errors.New("cannot wait")

// Request is what to wait for.
type Request struct {
	Hub *simulate.Hub
	// Namespace is that of the namespaced keys.
	Namespace string
	// Keys name templates, and propagation policies, which stand for all that they claim.
	Keys []template.Key
	Goal Goal
}

// Run returns nil once the goal is reached, and otherwise what was missing when ctx ended. It prints each new obstacle.
func (r Request) Run(ctx context.Context, progress io.Writer) error {
	missing := []string{"the fleet has not answered"}
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		now, err := r.look(ctx)
		switch {
		case errors.Is(err, errHopeless) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return false, err
		case err != nil && ctx.Err() != nil:
			return false, nil
		case err != nil:
			now = []string{err.Error()}
		}
		for _, line := range now {
			if !slices.Contains(missing, line) {
				fmt.Fprintln(progress, "Waiting:", printers.EscapeTerminal(line))
			}
		}
		missing = now
		return len(missing) == 0, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("not %s in time: %s", r.Goal, printers.EscapeTerminal(bindingmeta.Abridge(missing)))
	}
	return err
}

// look returns a line for each template that has not reached the goal.
func (r Request) look(ctx context.Context) (missing []string, err error) {
	var fleet *simulate.Snapshot
	if slices.ContainsFunc(r.Keys, func(key template.Key) bool { return key.Namespace == "" }) {
		fleet, err = simulate.Read(ctx, r.Hub, []string{r.Namespace}, time.Now())
	} else {
		fleet, err = simulate.ReadNamespace(ctx, r.Hub, r.Namespace, time.Now())
	}
	if err != nil {
		return nil, err
	}
	reached := map[template.Key]*template.Template{}
	for _, named := range r.Keys {
		keys, err := templatesOf(ctx, fleet, named)
		if err != nil {
			return nil, err
		}
		if len(keys) == 0 {
			missing = append(missing, named.Title()+": it claims no template")
		}
		for _, key := range keys {
			t, err := fleet.Template(ctx, key)
			if err != nil {
				return nil, err
			}
			if t == nil {
				return nil, fmt.Errorf("%w for %s: it is not found in the fleet", errHopeless, key.Title())
			}
			if why := r.whyNot(fleet, t, key != named); why != "" {
				missing = append(missing, key.Title()+": "+why)
			}
			reached[key] = t
		}
	}
	if len(missing) > 0 {
		return missing, nil
	}
	keys := slices.SortedFunc(maps.Keys(reached), template.Key.Compare)
	works, err := fleet.Works(ctx, keys...)
	for _, key := range keys {
		if why := r.whyNotOverridden(ctx, fleet, reached[key], works[key]); why != "" {
			missing = append(missing, key.Title()+": "+why)
		}
	}
	return missing, err
}

// templatesOf returns the templates that a policy selects and has not lost to another. Any other key stands for itself.
func templatesOf(ctx context.Context, fleet *simulate.Snapshot, key template.Key) (keys []template.Key, err error) {
	if !template.IsOwnGroup(key.Group) {
		return []template.Key{key}, nil
	}
	if key.Kind != "PropagationPolicy" && key.Kind != "ClusterPropagationPolicy" {
		return nil, fmt.Errorf("%w for %s: name templates, such as deployment/NAME, or propagation policies", errHopeless, key.Title())
	}
	policy := fleet.Policy(policyv1alpha1.PolicyReference{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
	if policy == nil {
		return nil, fmt.Errorf("%w for %s: it is not found, or you may not list its kind", errHopeless, key.Title())
	}
	before := len(fleet.Unread())
	selected, err := fleet.Selected(ctx, policy)
	if unread := fleet.Unread()[before:]; slices.ContainsFunc(unread, simulate.HidesFleetTemplates) {
		return nil, fmt.Errorf("%w for %s: you may not read %s", errHopeless, key.Title(), bindingmeta.Abridge(unread))
	}
	for _, candidate := range selected {
		t, getErr := fleet.Template(ctx, candidate)
		err = errors.Join(err, getErr)
		if owner := ownerOf(fleet.Binding(candidate)); t != nil && !template.IsSystem(candidate) && (owner.Name == "" || owner == claim.Reference(policy)) {
			keys = append(keys, candidate)
		}
	}
	return keys, err
}

func ownerOf(b workv1alpha2.Binding) policyv1alpha1.PolicyReference {
	if b == nil {
		return policyv1alpha1.PolicyReference{}
	}
	return bindingmeta.RecordOf(b).Policy
}

// whyNot returns "" if a template has reached the goal. If it was found through a policy, its binding must show the claim.
func (r Request) whyNot(fleet *simulate.Snapshot, t *template.Template, selected bool) string {
	b := fleet.Binding(t.Key())
	if b == nil || selected && ownerOf(b).Name == "" {
		return "no policy has claimed it"
	}
	if policy := fleet.Policy(ownerOf(b)); policy != nil && !placement.FollowsPolicy(policy)(b) {
		return "the latest change of its policy is not scheduled yet"
	}
	if r.Goal == Applied {
		return bindingmeta.WhyNotApplied(b, render.Revision(t.Unstructured))
	}
	return bindingmeta.WhyNotReady(b, render.Revision(t.Unstructured))
}
