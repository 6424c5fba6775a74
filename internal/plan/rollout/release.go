package rollout

import (
	"slices"

	"github.com/skein-dev/skein/internal/model/helm"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// The annotations that Helm and Argo CD read from a release's objects.
const (
	helmResourcePolicy = "helm.sh/resource-policy"
	argoHook           = "argocd.argoproj.io/hook"
)

// ReleaseOf returns the namespace and name of a template's Helm release, or "".
func ReleaseOf(t *template.Template) string {
	if release, owned := helm.Owner(t.Unstructured); owned {
		return release.String()
	}
	return ""
}

// OutlastsRelease reports whether removing a release leaves a template behind, so that its presence does not show that the release
// is still there.
func OutlastsRelease(t *template.Template) bool {
	return t.Key().GroupKind() == template.CRDKind || IsHook(t) || t.GetAnnotations()[helmResourcePolicy] == "keep"
}

// IsHook reports whether a template is a hook of Helm or Argo CD.
func IsHook(t *template.Template) bool {
	return helm.IsHook(t.Unstructured) || t.GetAnnotations()[argoHook] != ""
}

// Abandoned reports whether the template is a hook Job that a failed release has left behind. A later release makes its own hooks, so
// this one starts in no further cluster, and holds up no later revision.
func (t *Track) Abandoned() bool {
	newest, status := t.Newest(), t.Policy.GetStatus()
	if newest == nil || !t.runsOnce() || !IsHook(t.Template) || newest.GetSpec().Source.UID != t.Template.GetUID() {
		return false
	}
	i := slices.IndexFunc(status.History, func(r fleetv1alpha1.RolloutRevision) bool { return r.Revision == revisionOf(newest) })
	if i < 0 { // How it fared is forgotten, but it has had its turn if a revision has completed since.
		return revisionOf(newest) < status.GoodRevision
	}
	for _, r := range status.History[i:] {
		if r.Phase != fleetv1alpha1.RolloutReplaced {
			return Failed(r.Phase) && r.Revision < status.Revision
		}
	}
	return false
}
