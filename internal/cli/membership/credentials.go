package membership

import (
	"cmp"
	"context"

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
		return &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: name}, f.writeCredential(ctx, j, name, token, dryRun)
	}
	if cluster.Spec.SecretRef, err = store(j.credentialName(), c.Token); err != nil {
		return err
	}
	cluster.Spec.ImpersonatorSecretRef, err = store(j.impersonatorName(), c.ImpersonatorToken)
	return err
}
