package membership

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Credentials are a member's tokens that another control plane obtained. Either token may be empty.
type Credentials struct {
	Token, ImpersonatorToken, CABundle []byte
}

// StoreCredentials stores a member's tokens where Join would, so that Join replaces and Unjoin deletes them. It sets the Cluster's
// references to the Secrets.
func (f *Fleet) StoreCredentials(ctx context.Context, cluster *clusterv1alpha1.Cluster, c Credentials, dryRun []string) (err error) {
	j := joining{name: cluster.Name, id: cmp.Or(cluster.Spec.ID, "carried"), route: route{caBundle: c.CABundle}}
	store := func(name string, token []byte) (*clusterv1alpha1.LocalSecretReference, error) {
		if len(token) == 0 {
			return nil, nil
		}
		_, err := f.writeCredential(ctx, j, name, token, dryRun)
		return &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: name}, err
	}
	if cluster.Spec.SecretRef, err = store(j.credentialName(), c.Token); err != nil {
		return err
	}
	cluster.Spec.ImpersonatorSecretRef, err = store(j.impersonatorName(), c.ImpersonatorToken)
	return err
}

// credentialOf returns the Secret that a Cluster names, or nil if there is none that can be read.
func (f *Fleet) credentialOf(ctx context.Context, cluster *clusterv1alpha1.Cluster) *corev1.Secret {
	if cluster == nil || cluster.Spec.SecretRef == nil {
		return nil
	}
	secret, err := f.host.CoreV1().Secrets(cluster.Spec.SecretRef.Namespace).Get(ctx, cluster.Spec.SecretRef.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return secret
}

// forgetFormer deletes the credentials of a cluster that has been replaced.
func (f *Fleet) forgetFormer(ctx context.Context, j joining, before *clusterv1alpha1.Cluster) (err error) {
	if j.replaces(before) {
		_, err = f.deleteCredentials(ctx, j.name, j.credentialName(), j.impersonatorName())
	}
	return err
}

// credential returns the content of the host's Secret for a token.
func (j joining) credential(token []byte) map[string][]byte {
	data := map[string][]byte{
		clusterv1alpha1.SecretTokenKey: append([]byte{}, token...), clusterv1alpha1.SecretCABundleKey: append([]byte{}, j.route.caBundle...),
	}
	if j.namespace != "" {
		data[memberconfig.NamespaceKey] = []byte(j.namespace)
	}
	return data
}

func (f *Fleet) writeCredential(ctx context.Context, j joining, name string, token []byte, dryRun []string) (*corev1.Secret, error) {
	secret := corev1ac.Secret(name, fleetv1alpha1.SystemNamespace).WithLabels(map[string]string{credentialLabel: j.name}).WithData(j.credential(token))
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun}
	written, err := f.host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace).Apply(ctx, secret, options)
	if err != nil {
		return nil, fmt.Errorf("storing the member's credential: %w", err)
	}
	return written, nil
}
