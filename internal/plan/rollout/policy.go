// Package rollout decides which revision each cluster is at, and what a revision is made of. It is pure: it imports no client,
// reads no clock, and never changes the objects that it is given.
//
// A revision is a number. A template has a snapshot only for the revisions that changed it, so its content at a revision is
// that of its latest snapshot up to that revision, which may say that it is deleted. The policy's status gives each cluster a revision, which alone decides the
// templates that the cluster has, and their content. Next advances that status, and Track.Version gives package dispatch the content.
package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/claim"
	"github.com/skein-dev/skein/internal/plan/render"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// overlapRule explains to users the order in which Selecting ranks policies.
const overlapRule = "A ClusterRolloutPolicy wins over a RolloutPolicy, then the closest selector, then the first name"

// Selecting returns the policies that select a template, best first. The template follows the first.
func Selecting(policies []fleetv1alpha1.Rollout, t *unstructured.Unstructured) (selecting []fleetv1alpha1.Rollout) {
	closeness := func(p fleetv1alpha1.Rollout) claim.Closeness { return claim.Match(claim.SelectorsOf(p), t) }
	for _, p := range policies {
		if Reaches(p, t.GetNamespace()) && p.GetDeletionTimestamp() == nil && closeness(p) != claim.NoMatch {
			selecting = append(selecting, p)
		}
	}
	slices.SortFunc(selecting, func(a, b fleetv1alpha1.Rollout) int {
		return cmp.Or(
			cmp.Compare(a.GetNamespace(), b.GetNamespace()), // Either empty or the template's.
			cmp.Compare(closeness(b), closeness(a)),
			cmp.Compare(a.GetName(), b.GetName()),
		)
	})
	return selecting
}

// Reaches reports whether a policy may stage the templates of a namespace or, given "", cluster-scoped ones.
func Reaches(p fleetv1alpha1.Rollout, namespace string) bool {
	return p.GetNamespace() == "" || p.GetNamespace() == namespace
}

// HistoryID returns the value of RolloutLabel on a policy's snapshots.
func HistoryID(p fleetv1alpha1.Rollout) types.UID {
	return cmp.Or(p.GetStatus().InheritedFrom, p.GetUID())
}

// Overlap describes which policy a template follows and which it does not, given two or more policies from Selecting.
func Overlap(key template.Key, selecting []fleetv1alpha1.Rollout) string {
	var losers []string
	for _, p := range selecting[1:] {
		losers = append(losers, Title(p))
	}
	return fmt.Sprintf("%s follows %s, not %s", key.Title(), Title(selecting[0]), strings.Join(losers, " or "))
}

// Title names a policy for people.
func Title(p fleetv1alpha1.Rollout) string {
	if p.GetNamespace() == "" {
		return "ClusterRolloutPolicy " + p.GetName()
	}
	return "RolloutPolicy " + p.GetNamespace() + "/" + p.GetName()
}

// Inputs returns a policy's status.observedInputs: a digest of the versions of its templates and their overrides. A client
// computes the same digest to distinguish a finished rollout from one that has not begun. The digest covers only metadata, and
// leaves out overrides outside the policy's namespace, which its users may be unable to read.
func Inputs(p fleetv1alpha1.Rollout, templates []*unstructured.Unstructured, overrides []policyv1alpha1.Overrider) string {
	overrides = slices.DeleteFunc(slices.Clone(overrides), func(o policyv1alpha1.Overrider) bool {
		return p.GetNamespace() != "" && o.GetNamespace() != p.GetNamespace()
	})
	var versions []string
	for _, t := range templates {
		versions = append(versions, versionOf(t))
		selected, _ := render.Select(t, overrides)
		for _, o := range selected {
			versions = append(versions, versionOf(o))
		}
	}
	slices.Sort(versions)
	return digest(slices.Compact(versions)...)
}

// versionOf returns a string that changes with every edit of obj. If the kind has a generation, status updates do not change it.
func versionOf(obj metav1.Object) string {
	if obj.GetGeneration() == 0 {
		return fmt.Sprint(obj.GetUID(), obj.GetResourceVersion())
	}
	return fmt.Sprint(obj.GetUID(), obj.GetGeneration(), obj.GetLabels(), obj.GetAnnotations())
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:12])
}
