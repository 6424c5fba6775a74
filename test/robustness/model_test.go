package robustness

import (
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// This file restates the manual, for the few fields that histories use.

func matches(affinity *policyv1alpha1.ClusterAffinity, cluster *clusterv1alpha1.Cluster) bool {
	switch {
	case affinity == nil:
		return true
	case affinity.LabelSelector != nil:
		// Every member runs containerd, also while it has no node to show it.
		wanted := affinity.LabelSelector.MatchLabels
		return wanted[factLabel] == "true" || wanted[tierLabel] == cluster.Labels[tierLabel]
	}
	return slices.Contains(affinity.ClusterNames, cluster.Name)
}

// isTypo reports whether an affinity can match no member, whatever a history does to it.
func isTypo(affinity *policyv1alpha1.ClusterAffinity) bool {
	for _, name := range members {
		for _, tier := range tiers {
			cluster := freshCluster(name)
			if cluster.Labels[tierLabel] = tier; matches(affinity, cluster) {
				return false
			}
		}
	}
	return true
}

func suspends(policy *policyv1alpha1.PropagationPolicy, member string) bool {
	s := policy.Spec.Suspension
	return s != nil && (ptr.Deref(s.Dispatching, false) || s.DispatchingOnClusters != nil && slices.Contains(s.DispatchingOnClusters.ClusterNames, member))
}

// eligible returns the clusters in which a template may have a share, those that would keep one if it were scheduled now,
// and those that may newly be given one.
func (w *world) eligible(template ref) (may, keep, fit sets.Set[string]) {
	may, keep, fit = sets.New[string](), sets.New[string](), sets.New[string]()
	terms := w.policyOf(template).Spec.Placement
	// Divided shares do not move for a change of labels.
	sticky := terms.ReplicaScheduling != nil && hasReplicas(template) && terms.ClusterAffinity != nil && terms.ClusterAffinity.LabelSelector != nil
	// If an edit of the placement finds no cluster, the shares stay where they were.
	edited := len(w.past.writes[template.policy()]) > 1 && !scheduled(w.bindings[template])
	for _, cluster := range all[*clusterv1alpha1.Cluster](w) {
		matched, effect := matches(terms.ClusterAffinity, cluster), taintOf(cluster)
		if len(terms.ClusterTolerations) > 0 {
			effect = ""
		}
		if effect == corev1.TaintEffectNoExecute {
			continue
		}
		if matched || edited || sticky && !isTypo(terms.ClusterAffinity) {
			may.Insert(cluster.Name)
		}
		if matched {
			keep.Insert(cluster.Name)
		}
		if matched && effect == "" {
			fit.Insert(cluster.Name)
		}
	}
	return may, keep, fit
}

func (w *world) policyOf(template ref) *policyv1alpha1.PropagationPolicy {
	policy, _ := w.hub[template.policy()].(*policyv1alpha1.PropagationPolicy)
	return policy
}

func divided(b *workv1alpha2.ResourceBinding) bool {
	return b.Spec.Placement != nil && b.Spec.Placement.ReplicaScheduling != nil
}

func replicasOf(obj client.Object) int32 {
	return ptr.Deref(replicasField(obj), 0)
}

// holdings returns the replicas that a binding, which may be nil, has in each cluster: by a share,
// by an old copy that an eviction task keeps, or for a workload that depends on the template.
func holdings(b *workv1alpha2.ResourceBinding) map[string]int32 {
	held := map[string]int32{}
	if b == nil {
		return held
	}
	for _, user := range b.Spec.RequiredBy {
		for _, share := range user.Clusters {
			held[share.Name] = 0
		}
	}
	for _, share := range b.Spec.Clusters {
		held[share.Name] = share.Replicas
	}
	for _, task := range b.Spec.GracefulEvictionTasks {
		if task.PurgeMode == policyv1alpha1.PurgeModeDirectly && task.CreationTimestamp != nil {
			continue
		}
		old := b.Spec.Replicas
		if divided(b) {
			old = min(old, ptr.Deref(task.Replicas, old))
		}
		held[task.FromCluster] = max(held[task.FromCluster], old)
	}
	return held
}

// wanted returns the copies that the bindings call for, each with the template's content and its cluster's replicas and overrides.
func (w *world) wanted() map[place]client.Object {
	copies := map[place]client.Object{}
	for r, b := range w.bindings {
		for member, replicas := range holdings(b) {
			obj := newTemplate(r, versionOf(w.hub[r]), replicas)
			annotations := w.stampsIn(member)
			maps.Copy(annotations, obj.GetAnnotations())
			obj.SetAnnotations(annotations)
			copies[place{member, r}] = obj
		}
	}
	return copies
}

// retained reports whether a copy that has no place is to stay, with its Work.
func (w *world) retained(at place) bool {
	held := w.held[at]
	if held == nil || w.hub[at.ref] == nil || w.hub[ref{"Cluster", at.member}] == nil || !marked(held) || w.unmanaged[at] != nil {
		return false
	}
	// A template that was made anew retains nothing of its predecessor's.
	if slices.ContainsFunc(w.past.deletions(at.ref, versionOf(held), time.Now()), func(d write) bool { return d.acknowledged }) &&
		!w.mayHaveStrayed(at) && !w.past.hubWentBack(time.Now()) && !w.past.everDeleted(ref{"Cluster", at.member}) {
		return false
	}
	if at.ref == front {
		workload := place{at.member, api}
		return w.held[workload] != nil && w.works[workload] > 0
	}
	return isData(at.ref) || slices.ContainsFunc(users[at.ref], func(user ref) bool { return w.running.Has(place{at.member, user}) })
}

// released reports whether an object is a former copy that Skein had reason to leave in its member.
func (w *world) released(at place) bool {
	left, preserved := w.past.everDeleted(ref{"Cluster", at.member}), at.ref == keeper || at.ref == manual
	return !marked(w.held[at]) && (left && (preserved || isData(at.ref)) || preserved && w.past.everDeleted(keeper))
}

// mayHaveStrayed reports whether a store that went back may have parted a copy from its Work.
func (w *world) mayHaveStrayed(at place) bool {
	return isData(at.ref) && w.past.hubWentBack(time.Now()) ||
		slices.ContainsFunc(w.lives, func(l life) bool { return l.place == at && l.alive() && l.rewound })
}

// disowned reports whether an object in a member is rightly there without a Work.
func (w *world) disowned(at place) bool {
	return w.unmanaged[at] != nil || slices.Contains(w.abandoned, at) || w.released(at) || w.works[at] == 0 && w.mayHaveStrayed(at)
}

func (w *world) stampsIn(member string) map[string]string {
	stamps := map[string]string{}
	cluster, joined := w.hub[ref{"Cluster", member}].(*clusterv1alpha1.Cluster)
	for _, override := range all[*policyv1alpha1.OverridePolicy](w) {
		if rule := override.Spec.OverrideRules[0]; joined && matches(rule.TargetCluster, cluster) {
			maps.Copy(stamps, rule.Overriders.AnnotationsOverrider[0].Value)
		}
	}
	return stamps
}

func stampsOf(obj client.Object) map[string]string {
	stamps := maps.Clone(obj.GetAnnotations())
	maps.DeleteFunc(stamps, func(key, _ string) bool { return !strings.HasPrefix(key, stampPrefix) })
	return stamps
}

// blocked reports whether an unmanaged object has the name that one of a template's shares needs.
func (w *world) blocked(template ref) bool {
	return slices.ContainsFunc(w.bindings[template].Spec.Clusters, func(share workv1alpha2.TargetCluster) bool {
		return w.unmanaged[place{share.Name, template}] != nil
	})
}

// rolledOut reports whether a Deployment's controller has nothing more to say of it.
func rolledOut(d *appsv1.Deployment) bool {
	return d.Status.ObservedGeneration == d.Generation && slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Reason == "NewReplicaSetAvailable"
	})
}
