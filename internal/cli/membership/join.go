package membership

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Traits are a cluster's labels, taints and location, as the user gives them. A nil field leaves a joined cluster's value as it is.
type Traits struct {
	// Labels and Taints are added to the cluster's, replacing those of the same key (and effect).
	Labels           map[string]string
	Taints           []corev1.Taint
	Provider, Region *string
	Zones            []string
}

func (t Traits) applyTo(cluster *clusterv1alpha1.Cluster) {
	if cluster.Labels == nil {
		cluster.Labels = map[string]string{}
	}
	maps.Copy(cluster.Labels, t.Labels)
	spec := &cluster.Spec
	for _, taint := range t.Taints {
		spec.Taints = with(spec.Taints, taint)
	}
	if t.Provider != nil {
		spec.Provider = *t.Provider
	}
	if t.Region != nil {
		spec.Region = *t.Region
	}
	if t.Zones != nil {
		spec.Zone, spec.Zones = "", t.Zones
	}
}

// A joining is the input of one call of Join.
type joining struct {
	name, id string
	traits   Traits
	route    route
}

// credentialName includes the ID, so that two clusters racing for one name cannot overwrite each other's token.
func (j joining) credentialName() string { return "cluster-" + j.name + "-" + j.id }

func (j joining) impersonatorName() string { return j.credentialName() + "-impersonator" }

// Join makes an account for the fleet in the member, stores its tokens, and creates or updates the Cluster.
func (f *Fleet) Join(ctx context.Context, name string, member *rest.Config, traits Traits) error {
	route, err := routeOf(member)
	if err != nil {
		return err
	}
	account, err := f.reach(ctx, member)
	if err != nil {
		return err
	}
	if other, err := f.nameOf(ctx, account.clusterID); err != nil {
		return err
	} else if other != "" && other != name {
		return fmt.Errorf("the cluster at %s is already joined as %q: use that name, or `skein unjoin %[2]s` first", member.Host, other)
	}
	j := joining{name: name, id: account.clusterID, traits: traits, route: route}

	// Dry-run the hub's writes first, so that a refusal comes before the member is changed.
	dryRun := []string{metav1.DryRunAll}
	if err := f.writeCluster(ctx, name, j.edit, dryRun); err != nil {
		return err
	}
	if err := f.writeCredential(ctx, j, j.credentialName(), nil, dryRun); err != nil {
		return err
	}
	for serviceAccount, secret := range map[string]string{account.name: j.credentialName(), account.impersonator: j.impersonatorName()} {
		token, err := account.grant(ctx, serviceAccount)
		if err != nil {
			return err
		}
		if err := f.writeCredential(ctx, j, secret, token, nil); err != nil {
			return err
		}
	}
	return f.writeCluster(ctx, name, j.edit, nil)
}

func (f *Fleet) writeCredential(ctx context.Context, j joining, name string, token []byte, dryRun []string) error {
	secret := corev1ac.Secret(name, fleetv1alpha1.SystemNamespace).
		WithLabels(map[string]string{credentialLabel: j.name}).
		WithData(map[string][]byte{
			clusterv1alpha1.SecretTokenKey: append([]byte{}, token...), clusterv1alpha1.SecretCABundleKey: append([]byte{}, j.route.caBundle...),
		})
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun}
	if _, err := f.host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace).Apply(ctx, secret, options); err != nil {
		return fmt.Errorf("storing the member's credential: %w", err)
	}
	return nil
}

// writeCluster creates or updates the named Cluster, as edit leaves it.
func (f *Fleet) writeCluster(ctx context.Context, name string, edit func(*clusterv1alpha1.Cluster) error, dryRun []string) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultBackoff, raced, func() error {
		cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			cluster = &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
			if err := edit(cluster); err != nil {
				return err
			}
			_, err = f.clusters.Create(ctx, cluster, metav1.CreateOptions{FieldManager: fieldManager, DryRun: dryRun})
			return err
		} else if err != nil {
			return err
		}
		if err := edit(cluster); err != nil {
			return err
		}
		_, err = f.clusters.Update(ctx, cluster, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: dryRun})
		return err
	})
}

func (j joining) edit(cluster *clusterv1alpha1.Cluster) error {
	if stored := cluster.UID != ""; stored {
		if err := j.mayUpdate(cluster); err != nil {
			return err
		}
	}
	j.applyTo(cluster)
	return nil
}

func (j joining) mayUpdate(cluster *clusterv1alpha1.Cluster) error {
	spec := cluster.Spec
	// A Cluster written by hand may have no ID.
	same := spec.ID == j.id || spec.ID == "" && spec.APIEndpoint == j.route.endpoint
	switch {
	case cluster.DeletionTimestamp != nil:
		return fmt.Errorf("cluster %q is being unjoined: wait for that with `skein unjoin %[1]s`", j.name)
	case !same:
		return fmt.Errorf("the name %q is taken by another cluster: choose another name, or `skein unjoin %[1]s` first", j.name)
	case spec.SyncMode != clusterv1alpha1.Push:
		return fmt.Errorf("cluster %q is joined in %s mode: `skein unjoin %[1]s` first", j.name, spec.SyncMode)
	}
	return nil
}

func (j joining) applyTo(cluster *clusterv1alpha1.Cluster) {
	spec := &cluster.Spec
	spec.ID, spec.SyncMode = j.id, clusterv1alpha1.Push
	spec.APIEndpoint, spec.ProxyURL, spec.InsecureSkipTLSVerification = j.route.endpoint, j.route.proxyURL, nil
	if j.route.insecure {
		spec.InsecureSkipTLSVerification = new(true)
	}
	spec.SecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: j.credentialName()}
	spec.ImpersonatorSecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: j.impersonatorName()}
	j.traits.applyTo(cluster)
}

// AwaitReady returns when the controller has found the cluster ready, or says why it has not when ctx ends.
func (f *Fleet) AwaitReady(ctx context.Context, name string) error {
	why := "nothing has reported on it; is Skein's controller running?"
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			if ctx.Err() == nil {
				why = err.Error()
			}
			return false, nil
		}
		ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
		if ready == nil {
			return false, nil
		}
		why = ready.Message
		return ready.Status == metav1.ConditionTrue, nil
	})
	if err != nil {
		return fmt.Errorf("cluster %q is joined but not ready: %s", name, why)
	}
	return nil
}
