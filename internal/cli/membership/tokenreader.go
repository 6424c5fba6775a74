package membership

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

// showToController lets the controller read one token, to learn which cluster it registers. It may read no other Secret of that
// namespace. The host deletes the role and its binding with the token.
func (f *Fleet) showToController(ctx context.Context, token *corev1.Secret) error {
	meta := metav1.ObjectMeta{
		Name:            "skein-" + token.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: token.Name, UID: token.UID}},
	}
	_, err := f.host.RbacV1().Roles(token.Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{corev1.GroupName}, Resources: []string{"secrets"}, ResourceNames: []string{token.Name}, Verbs: []string{"get"}},
	}}, metav1.CreateOptions{})
	if err == nil {
		_, err = f.host.RbacV1().RoleBindings(token.Namespace).Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: hubconfig.ControllerUser}},
		}, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("letting the controller read the token: %w", err)
	}
	return nil
}
