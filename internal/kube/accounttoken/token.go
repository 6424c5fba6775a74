// Package accounttoken gets a ServiceAccount a token that does not expire. It touches one Secret, which has the account's name.
package accounttoken

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Issued is what a cluster's controller manager puts in the Secret.
type Issued struct {
	Token []byte
	// CA is the authority of the API server, as the cluster's own pods reach it.
	CA []byte
}

// Apply writes the Secret. Call it until the result has a token.
func Apply(ctx context.Context, core corev1client.SecretsGetter, account *corev1.ServiceAccount, owner *metav1ac.OwnerReferenceApplyConfiguration, fieldManager string) (Issued, error) {
	// The token must belong to this ServiceAccount. A lagging cluster could keep, or even issue, a token for an earlier
	// ServiceAccount of the same name.
	secrets, uid := core.Secrets(account.Namespace), string(account.UID)
	if old, err := secrets.Get(ctx, account.Name, metav1.GetOptions{}); err == nil && old.Annotations[corev1.ServiceAccountUIDKey] != uid {
		return Issued{}, client.IgnoreNotFound(secrets.Delete(ctx, account.Name, *metav1.NewPreconditionDeleteOptions(string(old.UID))))
	} else if client.IgnoreNotFound(err) != nil {
		return Issued{}, err
	}
	secret, err := secrets.Apply(ctx, corev1ac.Secret(account.Name, account.Namespace).
		WithOwnerReferences(owner).WithType(corev1.SecretTypeServiceAccountToken).
		WithAnnotations(map[string]string{corev1.ServiceAccountNameKey: account.Name, corev1.ServiceAccountUIDKey: uid}),
		metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	if err != nil {
		return Issued{}, err
	}
	return Issued{Token: secret.Data[corev1.ServiceAccountTokenKey], CA: secret.Data[corev1.ServiceAccountRootCAKey]}, nil
}
