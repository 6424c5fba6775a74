package interpreter

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// PullSecretsAnnotation lists, on a ServiceAccount's copy, the pull secrets that Skein has sent. That list is atomic, so its managed
// fields cannot tell them from the member's own. The name is stored in members, and must not change.
const PullSecretsAnnotation = fleetv1alpha1.GroupName + "/pull-secrets"

const pullSecrets = "imagePullSecrets"

type serviceAccount struct{ defaultKind }

func (serviceAccount) Prune(_ context.Context, obj *unstructured.Unstructured) error {
	secrets := slices.DeleteFunc(listAt(obj.Object, "secrets"), func(ref any) bool { return isGeneratedToken(obj, ref) })
	delete(obj.Object, "secrets")
	if len(secrets) > 0 {
		obj.Object["secrets"] = secrets
	}
	return nil
}

// Retain keeps the pull secrets that the member added. Of the other Secrets it keeps only the tokens that the member generated, so
// that a Secret removed from the template is removed from the copy too. Entries that other field managers added to that list are
// not sent, and stay with those managers.
func (serviceAccount) Retain(_ context.Context, desired, live *unstructured.Unstructured) error {
	retainPullSecrets(desired, live)
	for _, ref := range listAt(live.Object, "secrets") {
		if secrets := listAt(desired.Object, "secrets"); isGeneratedToken(live, ref) && !hasItem(secrets, ref) {
			desired.Object["secrets"] = append(secrets, runtime.DeepCopyJSONValue(ref))
		}
	}
	return nil
}

func isGeneratedToken(account *unstructured.Unstructured, ref any) bool {
	return strings.HasPrefix(textAt(ref, "name"), account.GetName()+"-token-")
}

// SentPullSecrets returns the value of PullSecretsAnnotation for a copy of any kind, or "" if it needs none.
func SentPullSecrets(obj *unstructured.Unstructured) string {
	if obj.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("ServiceAccount") {
		return ""
	}
	var names []string
	for _, ref := range listAt(obj.Object, pullSecrets) {
		names = append(names, textAt(ref, "name"))
	}
	return strings.Join(names, ",")
}

// retainPullSecrets keeps the order of the live list, so that Skein and a controller in the member do not take turns to sort it.
func retainPullSecrets(desired, live *unstructured.Unstructured) {
	wanted := listAt(desired.Object, pullSecrets)
	sent, owned := live.GetAnnotations()[PullSecretsAnnotation]
	if len(wanted) == 0 && !owned {
		return // Skein does not set the list.
	}
	var all []any
	added := false
	for _, ref := range listAt(live.Object, pullSecrets) {
		membersOwn := !hasItem(wanted, ref) && !slices.Contains(strings.Split(sent, ","), textAt(ref, "name"))
		if membersOwn || hasItem(wanted, ref) {
			all, added = append(all, runtime.DeepCopyJSONValue(ref)), added || membersOwn
		}
	}
	if !added {
		if len(wanted) == 0 { // The member may share the list, and it would then outlast an apply that left it out.
			desired.Object[pullSecrets] = []any{}
		}
		return
	}
	for _, ref := range wanted {
		if !hasItem(all, ref) {
			all = append(all, ref)
		}
	}
	desired.Object[pullSecrets] = all
	if len(wanted) == 0 { // Skein now owns the list, and an apply that left it out would remove the member's entries.
		desired.SetAnnotations(labels.Merge(desired.GetAnnotations(), labels.Set{PullSecretsAnnotation: ""}))
	}
}
