package memberhpa

import (
	"context"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var deploymentKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}

// Syncer is the controller `deploymentReplicasSyncer`.
type Syncer struct {
	*loop.Loop[template.Key]
	hub *hubcache.Hub
}

// NewSyncer subscribes a syncer to the hub. Every edit of a template shows in its binding.
func NewSyncer(h *hubcache.Hub) *Syncer {
	s := &Syncer{hub: h}
	s.Loop = loop.New("deploymentReplicasSyncer", 2, s.reconcile)
	h.Bindings.Subscribe(func(c informer.Change[workv1alpha2.Binding]) {
		if key := bindingmeta.KeyOf(c.Latest()); key.GroupKind() == deploymentKind && bindingmeta.Divided(c.Latest().GetSpec()) {
			s.AddWithPriority(c.Priority(), key)
		}
	})
	h.Templates.OnKind(func(kind schema.GroupKind) {
		if kind == deploymentKind {
			s.AddLowPriority(h.BoundOfKind(kind)...)
		}
	})
	return s
}

func (s *Syncer) reconcile(ctx context.Context, key template.Key) error {
	b, t := s.hub.BoundTemplate(key)
	if t == nil || t.OnHost || t.GetLabels()[workv1alpha2.RetainReplicasLabel] != "true" {
		return nil
	}
	replicas, _, err := unstructured.NestedInt64(t.Object, "spec", "replicas")
	if err != nil {
		return err
	}
	total, known := membersTotal(b, int32(replicas))
	if !known || int64(total) == replicas {
		return nil
	}
	edited := t.DeepCopy()
	if err := unstructured.SetNestedField(edited.Object, int64(total), "spec", "replicas"); err != nil {
		return err
	}
	return client.IgnoreNotFound(s.hub.Templates.Edit(ctx, key, t.Unstructured, edited))
}

// membersTotal adds up spec.replicas of the copies, once a template's replicas are divided and every copy has reported. It never
// reads an autoscaler's status, which is 0 until the first reading. A total of 0 counts as unknown too.
func membersTotal(b workv1alpha2.Binding, replicas int32) (total int32, known bool) {
	spec, status := b.GetSpec(), b.GetStatus()
	if !bindingmeta.Divided(spec) || spec.Replicas != replicas || !meta.IsStatusConditionTrue(status.Conditions, workv1alpha2.ConditionScheduled) {
		return 0, false
	}
	for _, share := range spec.Clusters {
		i := slices.IndexFunc(status.AggregatedStatus, func(item workv1alpha2.AggregatedStatusItem) bool {
			return item.ClusterName == share.Name && (item.Applied || item.AppliedReason == workv1alpha2.AppliedReasonHeld) && item.Status != nil
		})
		var reflected struct {
			SpecReplicas *int32 `json:"specReplicas"`
		}
		if i < 0 || json.Unmarshal(status.AggregatedStatus[i].Status.Raw, &reflected) != nil || reflected.SpecReplicas == nil {
			return 0, false
		}
		total += *reflected.SpecReplicas
	}
	return total, total > 0
}
