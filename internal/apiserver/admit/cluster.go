package admit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	clusterclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/cluster/v1alpha1"
)

// reservationTime is longer than any request, so when a reservation expires its Cluster is either stored or never will be.
const reservationTime = 2 * time.Minute

// uniqueCluster keeps a member from joining under a second name, where two Works would fight over each object.
type uniqueCluster struct {
	*admission.Handler
	clusters clusterclient.ClusterInterface
	// reservations are Leases named after an ID. They decide between writes that are not stored yet, on any replica.
	reservations coordinationclient.LeaseInterface
}

func (u uniqueCluster) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	old, stored := a.GetOldObject().(*clusterv1alpha1.Cluster)
	if stored && a.GetOperation() == admission.Delete && old.Spec.ID != "" && !a.IsDryRun() {
		return client.IgnoreNotFound(u.reservations.Delete(ctx, reservationName(old), metav1.DeleteOptions{}))
	}
	cluster, ok := a.GetObject().(*clusterv1alpha1.Cluster)
	if !ok || cluster.Spec.ID == "" || stored && old.Spec.ID == cluster.Spec.ID {
		return nil
	}
	holder, err := u.holder(ctx, cluster, a.IsDryRun())
	switch {
	case err != nil:
		return apierrors.NewInternalError(err)
	case holder != cluster.Name:
		return apierrors.NewInvalid(a.GetKind().GroupKind(), cluster.Name, field.ErrorList{
			field.Invalid(field.NewPath("spec", "id"), cluster.Spec.ID, fmt.Sprintf("this cluster has already joined as %q: unjoin that first", holder)),
		})
	}
	return nil
}

// holder returns the name of the Cluster that has, or has just reserved, this cluster's ID. If there is none, it reserves the
// ID (except in a dry run) and returns this cluster's name.
func (u uniqueCluster) holder(ctx context.Context, cluster *clusterv1alpha1.Cluster, dryRun bool) (string, error) {
	holders, err := u.clusters.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.id", cluster.Spec.ID).String()})
	if err != nil {
		return "", err
	}
	if len(holders.Items) > 0 {
		return holders.Items[0].Name, nil
	}
	if dryRun {
		return cluster.Name, nil
	}
	return u.reserve(ctx, cluster)
}

func (u uniqueCluster) reserve(ctx context.Context, cluster *clusterv1alpha1.Cluster) (holder string, err error) {
	wanted := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: reservationName(cluster)},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &cluster.Name, RenewTime: new(metav1.NowMicro())},
	}
	if _, err := u.reservations.Create(ctx, wanted, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return cluster.Name, err
	}
	existing, err := u.reservations.Get(ctx, wanted.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if renewed := existing.Spec.RenewTime; renewed != nil && time.Since(renewed.Time) < reservationTime {
		return ptr.Deref(existing.Spec.HolderIdentity, ""), nil
	}
	existing.Spec = wanted.Spec
	_, err = u.reservations.Update(ctx, existing, metav1.UpdateOptions{})
	return cluster.Name, err
}

func reservationName(cluster *clusterv1alpha1.Cluster) string {
	return fmt.Sprintf("skein-cluster-id-%.16x", sha256.Sum256([]byte(cluster.Spec.ID)))
}
