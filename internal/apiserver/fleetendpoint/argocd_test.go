package fleetendpoint

import (
	"context"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/kubernetes/pkg/apis/core"
)

func TestOnlyArgosClusterAddIsRefused(t *testing.T) {
	const cli, controller = "argocd/v0.0.0 (linux/amd64) kubernetes/$Format", "argocd-application-controller/v0.0.0 (linux/amd64)"
	account := func(name string, annotations map[string]string) runtime.Object {
		return &core.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}}
	}
	token := func(name string) runtime.Object {
		return &core.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{core.ServiceAccountNameKey: "robot"}},
			Type:       core.SecretTypeServiceAccountToken,
		}
	}
	for name, tc := range map[string]struct {
		userAgent, manager string
		object             runtime.Object
		refused            bool
	}{
		"the command":                {userAgent: cli, object: account("argocd-manager", nil), refused: true},
		"as it is downloaded":        {userAgent: "argocd-darwin-arm64/v0.0.0", object: account("argocd-manager", nil), refused: true},
		"with --service-account":     {userAgent: cli, object: token("robot-long-lived-token"), refused: true},
		"another program":            {userAgent: "Helm/4.2.0", object: account("argocd-manager", nil)},
		"a server-side sync":         {userAgent: controller, manager: "argocd-controller", object: account("argocd-manager", nil)},
		"a sync that tracks objects": {userAgent: controller, object: account("argocd-manager", map[string]string{"argocd.argoproj.io/tracking-id": "a"})},
		"another account":            {userAgent: cli, object: account("web", nil)},
		"another token":              {userAgent: cli, object: token("robot")},
	} {
		ctx := context.WithValue(t.Context(), bodyKey{}, &body{userAgent: tc.userAgent, manager: tc.manager})
		err := argoClusterAdd{}.Validate(ctx, admission.NewAttributesRecord(tc.object, nil, schema.GroupVersionKind{}, "kube-system", "name",
			schema.GroupVersionResource{}, "", admission.Create, nil, false, nil), nil)
		if (err != nil) != tc.refused || tc.refused && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "skein kubeconfig --for argocd")) {
			t.Errorf("%s: got %v, want refused=%v", name, err, tc.refused)
		}
	}
}
