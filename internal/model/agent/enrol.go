package agent

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Enroll makes user the agent of cluster, in place of any earlier agent. It fails unless the Cluster can belong to the member
// with this ID. The Cluster may be a stored one, or one that is about to be created. With replace, the member may take the place of
// one that is not ready.
func Enroll(cluster *clusterv1alpha1.Cluster, id, user string, replace bool) error {
	another := cluster.Spec.ID != "" && cluster.Spec.ID != id
	switch {
	case cluster.DeletionTimestamp != nil:
		return fmt.Errorf("cluster %q is being unjoined: wait for that with `skein unjoin %[1]s`", cluster.Name)
	case another && clustermeta.IsReady(cluster):
		return fmt.Errorf("the name %q is taken by another cluster, which is ready: choose another name, or `skein unjoin %[1]s` first", cluster.Name)
	case another && !replace:
		return fmt.Errorf("the name %q is taken by another cluster, which is not ready: if this one was built in its place, add --replace", cluster.Name)
	case cluster.Spec.SyncMode == clusterv1alpha1.Push:
		return fmt.Errorf("cluster %q is joined in Push mode: `skein unjoin %[1]s` first", cluster.Name)
	}
	clustermeta.SetID(cluster, id)
	cluster.Spec.SyncMode = clusterv1alpha1.Pull
	metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, UserAnnotation, user)
	return nil
}
