package migrate

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/skein-dev/skein/internal/cli/membership"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/template"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// Member is a cluster that the fleet lacks.
type Member struct {
	Cluster     *clusterv1alpha1.Cluster
	Credentials membership.Credentials
}

func (c *Selection) addMember(key template.Key, m Member, joined map[string]*clusterv1alpha1.Cluster) (conflict string) {
	id := m.Cluster.Spec.ID
	for _, other := range joined {
		if id != "" && other.Spec.ID != "" && (other.Spec.ID == id) != (other.Name == key.Name) {
			return fmt.Sprintf("the fleet's %s has the ID %s, and Karmada's %s has %s: `skein unjoin %[1]s --keep-workloads` first", other.Name, other.Spec.ID, key.Name, id)
		}
	}

	if own := joined[key.Name]; own != nil {
		c.Present = append(c.Present, key)
		if !describedAlike(m.Cluster, own) {
			c.notice(key, "it has joined already, and keeps labels, taints or a location that differ from Karmada's", "make them alike, or policies may choose otherwise")
		}
		return ""
	}
	c.Members = append(c.Members, m)
	switch {
	case m.Cluster.Spec.SyncMode == clusterv1alpha1.Pull:
		c.notice(key, "karmada-agent cannot serve Skein, so the workloads in this Pull member wait",
			fmt.Sprintf("stop karmada-agent there, then run the `skein register` that `skein token create %s` prints", key.Name))
	case len(m.Credentials.Token) == 0:
		c.notice(key, "Karmada has no token for it, so its workloads wait", fmt.Sprintf("run `skein join %s --cluster-kubeconfig FILE`", key.Name))
	}
	return ""
}

// member converts one of Karmada's clusters to the Cluster and credentials that the fleet is to store.
func (s *Source) member(name string) Member {
	from := s.clusters[name].DeepCopy()
	maps.DeleteFunc(from.Annotations, bookkeeping) // labels all stay, since policies may select by any
	cluster := &clusterv1alpha1.Cluster{TypeMeta: from.TypeMeta, Spec: from.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: from.Labels,
		Annotations: labels.Merge(from.Annotations, labels.Set{bindingmeta.MigratingAnnotation: "true", clustermeta.InheritAnnotation: "true"}),
	}}
	spec := &cluster.Spec
	// Karmada may take the ID from a ClusterProperty. Skein's is a UID, and `skein join` would refuse any other.
	if uuid.Validate(spec.ID) != nil {
		spec.ID = ""
	}
	// Drop Karmada's NoExecute readiness taints: nothing in Skein would remove them when the cluster recovers.
	spec.Taints = slices.DeleteFunc(spec.Taints, func(t corev1.Taint) bool { return forReadiness(t) && t.Effect == corev1.TaintEffectNoExecute })
	spec.ResourceModels, spec.SecretRef, spec.ImpersonatorSecretRef = nil, nil, nil
	return Member{cluster, membership.Credentials{
		Token:             s.secret(from.Spec.SecretRef, clusterv1alpha1.SecretTokenKey),
		CABundle:          s.secret(from.Spec.SecretRef, clusterv1alpha1.SecretCABundleKey),
		ImpersonatorToken: s.secret(from.Spec.ImpersonatorSecretRef, clusterv1alpha1.SecretTokenKey),
	}}
}

// secret returns one value of a Secret, or nil.
func (s *Source) secret(ref *clusterv1alpha1.LocalSecretReference, key string) []byte {
	if ref == nil {
		return nil
	}
	obj := s.Inventory[template.Key{Kind: "Secret", Namespace: ref.Namespace, Name: ref.Name}]
	if obj == nil {
		return nil
	}
	text, _, _ := unstructured.NestedString(obj.Object, "data", key)
	value, _ := base64.StdEncoding.DecodeString(text) // an API server wrote it
	return value
}

func forReadiness(t corev1.Taint) bool {
	return t.Key == clusterv1alpha1.TaintNotReady || t.Key == clusterv1alpha1.TaintUnreachable
}

// describedAlike reports whether the fleet's Cluster has the labels, taints and location of Karmada's, so that policies treat the
// two alike.
func describedAlike(karmadas, own *clusterv1alpha1.Cluster) bool {
	a, b := karmadas.Spec, own.Spec
	lacksTaint := slices.ContainsFunc(a.Taints, func(t corev1.Taint) bool {
		return !forReadiness(t) && !slices.ContainsFunc(b.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) })
	})
	return labels.SelectorFromSet(karmadas.Labels).Matches(labels.Set(own.Labels)) && !lacksTaint &&
		a.Provider == b.Provider && a.Region == b.Region && a.Zone == b.Zone && slices.Equal(a.Zones, b.Zones)
}

// clusters decodes an inventory's Clusters, by name.
func (v Inventory) clusters() (map[string]*clusterv1alpha1.Cluster, error) {
	clusters := map[string]*clusterv1alpha1.Cluster{}
	for key, obj := range v {
		if key.GroupKind() == clusterKind.GroupKind() {
			typed, err := decode(obj)
			if err != nil {
				return nil, err
			}
			clusters[key.Name] = typed.(*clusterv1alpha1.Cluster)
		}
	}
	return clusters, nil
}
