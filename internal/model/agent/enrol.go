package agent

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Enroll makes user the agent of cluster, in place of any earlier agent. It fails unless the Cluster can belong to the member
// with this ID. The Cluster may be a stored one, or one that is about to be created.
func Enroll(cluster *clusterv1alpha1.Cluster, id, user string) error {
	switch {
	case cluster.DeletionTimestamp != nil:
		return fmt.Errorf("cluster %q is being unjoined: wait for that with `skein unjoin %[1]s`", cluster.Name)
	case cluster.Spec.ID != "" && cluster.Spec.ID != id:
		return fmt.Errorf("the name %q is taken by another cluster: choose another name, or `skein unjoin %[1]s` first", cluster.Name)
	case cluster.Spec.SyncMode == clusterv1alpha1.Push:
		return fmt.Errorf("cluster %q is joined in Push mode: `skein unjoin %[1]s` first", cluster.Name)
	}
	cluster.Spec.ID, cluster.Spec.SyncMode = id, clusterv1alpha1.Pull
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, UserAnnotation, user)
	return nil
}
