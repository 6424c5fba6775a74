package fleetendpoint

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/kubernetes/pkg/apis/core"
)

// argoClusterAdd refuses the first write of `argocd cluster add`. That command would make templates of an account and of an
// administrator's role, and then wait for a token, which the fleet never issues.
type argoClusterAdd struct {
	*admission.Handler
}

func (argoClusterAdd) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	// The user agent is the program's file name, such as argocd-linux-amd64. Argo CD's controller has such a name too, but it names
	// a field manager, and marks what it syncs from Git.
	if b := bodyOf(ctx); b == nil || !strings.HasPrefix(b.userAgent, "argocd") || b.manager != "" || !beginsClusterAdd(a.GetObject()) {
		return nil
	}
	return admission.NewForbidden(a, errors.New("`argocd cluster add` cannot work on the fleet endpoint, which issues no tokens: "+
		"run `skein kubeconfig --for argocd`, and apply the Secret that it prints where Argo CD runs"))
}

func beginsClusterAdd(object runtime.Object) bool {
	switch o := object.(type) {
	case *core.ServiceAccount:
		return o.Name == "argocd-manager" && len(o.Labels) == 0 && len(o.Annotations) == 0
	case *core.Secret: // With --service-account, it begins with the token.
		return o.Type == core.SecretTypeServiceAccountToken && o.Name == o.Annotations[core.ServiceAccountNameKey]+"-long-lived-token" &&
			len(o.Labels) == 0 && len(o.Annotations) == 1
	}
	return false
}
