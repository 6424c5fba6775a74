package robustness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// apply is a server-side apply of a whole object.
type apply struct{ object client.Object }

func (a apply) String() string {
	return fmt.Sprintf("apply %s: %s", refOf(a.object), content(a.object))
}

func (a apply) play(ctx context.Context, p *player) error {
	r := refOf(a.object)
	return p.write(ctx, r, func(ctx context.Context, current client.Object) error {
		obj := a.object.DeepCopyObject().(client.Object)
		obj.GetObjectKind().SetGroupVersionKind(kinds[r.kind].WithKind(r.kind))
		if obj.SetResourceVersion("1"); current != nil { // no object has that version, so with it an apply can only create
			obj.SetResourceVersion(current.GetResourceVersion())
		}
		body, err := json.Marshal(obj)
		if err != nil {
			return err
		}
		return p.send(ctx, r, write{object: obj}, func(ctx context.Context) error {
			return p.hub.Patch(ctx, obj, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("history"), client.ForceOwnership)
		})
	})
}

// edit gives a template a new version.
type edit struct {
	template ref
	version  string
}

func (e edit) String() string { return fmt.Sprintf("edit %s: %s", e.template, e.version) }

func (e edit) play(ctx context.Context, p *player) error {
	return p.update(ctx, e.template, func(obj client.Object) { setVersion(obj, e.version) })
}

// release edits a Deployment and waits a moment for it, as `kubectl rollout status` would. If the wait
// ends, the members must have the edit. This is the one check of status that is made amid the faults.
type release struct{ edit }

const releaseWait = 700 * time.Millisecond

func (r release) String() string { return fmt.Sprintf("release %s: %s", r.template, r.version) }

func (r release) play(ctx context.Context, p *player) error {
	before := r.binding(ctx, p)
	if err := r.edit.play(ctx, p); err != nil || before == nil {
		return err
	}
	waited := wait.PollUntilContextTimeout(ctx, releaseWait/10, releaseWait, false, func(ctx context.Context) (bool, error) {
		d, _ := peek(ctx, p.hub, r.template).(*appsv1.Deployment)
		return d != nil && versionOf(d) == r.version && d.Status.ObservedGeneration == d.Generation, nil
	})
	// Had the workload moved meanwhile, the status could be true of either placement.
	if after := r.binding(ctx, p); waited != nil || after == nil || after.UID != before.UID || after.Generation != before.Generation {
		return nil
	}
	for _, share := range before.Spec.Clusters {
		if held := peek(ctx, p.members[share.Name], r.template); held != nil && versionOf(held) != r.version && !p.past.faultedDuring(span{}, goBack, share.Name) {
			return honestStatus.broken("%s reports that it has observed %s, but %s runs %s", r.template, r.version, share.Name, versionOf(held))
		}
	}
	return nil
}

func (r release) binding(ctx context.Context, p *player) *workv1alpha2.ResourceBinding {
	b, _ := peek(ctx, p.hub, ref{"ResourceBinding", r.template.name + "-deployment"}).(*workv1alpha2.ResourceBinding)
	return b
}

// peek returns nil if there is no object, or no answer.
func peek(ctx context.Context, c client.Client, r ref) client.Object {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	obj, _ := get(ctx, c, r)
	return obj
}

// scale goes through the subresource.
type scale struct {
	workload ref
	replicas int32
}

func (s scale) String() string { return fmt.Sprintf("scale %s to %d", s.workload, s.replicas) }

func (s scale) play(ctx context.Context, p *player) error {
	return p.write(ctx, s.workload, func(ctx context.Context, current client.Object) error {
		if current == nil {
			return nil
		}
		*replicasField(current) = s.replicas
		body := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{ResourceVersion: current.GetResourceVersion()}, Spec: autoscalingv1.ScaleSpec{Replicas: s.replicas}}
		return p.send(ctx, s.workload, write{object: current}, func(ctx context.Context) error {
			return p.hub.SubResource("scale").Update(ctx, current, client.WithSubResourceBody(body))
		})
	})
}

// remove deletes an object, by default in the background. Of a Cluster, that is an unjoin.
type remove struct {
	object  ref
	cascade metav1.DeletionPropagation
}

func (r remove) String() string {
	if r.cascade == "" {
		return "delete " + r.object.String()
	}
	return fmt.Sprintf("delete %s, cascade %s", r.object, r.cascade)
}

func (r remove) play(ctx context.Context, p *player) error {
	if r.object == records {
		// Without its label the template is no longer data, so its deletion begins here.
		p.past.add(records, write{span: span{from: time.Now()}, step: p.step}, time.Now())
		if err := p.update(ctx, records, func(obj client.Object) { obj.SetLabels(nil) }); err != nil {
			return err
		}
	}
	return p.write(ctx, r.object, func(ctx context.Context, current client.Object) error {
		if current == nil || current.GetLabels()[workv1alpha2.DeletionProtectedLabel] != "" {
			return nil
		}
		return p.send(ctx, r.object, write{cascade: r.cascade}, func(ctx context.Context) error {
			err := p.hub.Delete(ctx, current, client.Preconditions{ResourceVersion: new(current.GetResourceVersion())},
				client.PropagationPolicy(cmp.Or(r.cascade, metav1.DeletePropagationBackground)))
			if err == nil && r.cascade == metav1.DeletePropagationForeground {
				p.foreground = append(p.foreground, foregroundDeletion{current, p.step})
			}
			return err
		})
	})
}

type foregroundDeletion struct {
	template client.Object
	step     int
}

// checkForeground looks for templates whose deletion in the foreground has ended. No copy of one may be left, unless it
// waits for a rollout.
func (p *player) checkForeground(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	p.foreground = slices.DeleteFunc(p.foreground, func(d foregroundDeletion) bool {
		r := refOf(d.template)
		if now, unanswered := get(ctx, p.hub, r); unanswered != nil || now != nil && now.GetUID() == d.template.GetUID() {
			return false
		}
		if p.past.staged(r) {
			return true
		}
		for _, name := range members {
			held := peek(ctx, p.members[name], r)
			if held == nil || versionOf(held) == theirs || p.past.everDeleted(ref{"Cluster", name}) || p.past.faultedDuring(span{}, goBack, name) {
				continue
			}
			// The copy may also be of an earlier or a later template of that name.
			if since := p.past.deletions(r, versionOf(held), time.Now()); len(since) > 0 && since[0].step == d.step {
				err = cascade.broken("the deletion of %s in the foreground has ended, but %s still has its copy", r, name)
			}
		}
		return true
	})
	return err
}

// resume ends every suspension.
func (p *player) resume(ctx context.Context, w *world) error {
	for _, policy := range all[*policyv1alpha1.PropagationPolicy](w) {
		if policy.Spec.Suspension == nil {
			continue
		}
		if err := p.update(ctx, refOf(policy), func(obj client.Object) { obj.(*policyv1alpha1.PropagationPolicy).Spec.Suspension = nil }); err != nil {
			return err
		}
	}
	return nil
}

// provision gives each copy of a claim a volume, which the demo does not. Without one it is unhealthy, and no move or rollout to it ends.
func (p *player) provision(ctx context.Context, w *world) error {
	for at, held := range w.held {
		claim, _ := held.(*corev1.PersistentVolumeClaim)
		if claim == nil || claim.Spec.VolumeName != "" {
			continue
		}
		volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: string(claim.UID)}, Spec: corev1.PersistentVolumeSpec{
			AccessModes:            claim.Spec.AccessModes,
			Capacity:               claim.Spec.Resources.Requests,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "robustness.example", VolumeHandle: string(claim.UID)}},
		}}
		if err := p.fleet.members[at.member].client.Create(ctx, volume); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// sweep is a member's housekeeping, which deletes the finished Job.
type sweep struct{ member string }

func (s sweep) String() string { return "sweep " + place{s.member, once}.String() }

func (s sweep) play(ctx context.Context, p *player) error {
	if job := peek(ctx, p.members[s.member], once); job != nil {
		p.past.swept.Insert(job.GetUID())
		if err := p.members[s.member].Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
			fmt.Fprintf(&p.journal, " [unanswered: %.80s]", err)
		}
	}
	return nil
}

// deleteHostNamespace deletes the namespace on the host.
type deleteHostNamespace struct{}

func (deleteHostNamespace) String() string { return "delete the host's namespace" }

func (deleteHostNamespace) play(ctx context.Context, p *player) error {
	namespaces := p.fleet.host.CoreV1().Namespaces()
	onHost, err := namespaces.Get(ctx, p.namespace.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	p.deletedHostNamespace = onHost.UID
	return namespaces.Delete(ctx, onHost.Name, metav1.DeleteOptions{})
}

// settle waits until every promise holds. No fault may be open, but for lost nodes.
type settle struct {
	// quiet also has it wait until nothing is written, for a step whose right outcome is that nothing happens.
	quiet bool
}

func (settle) String() string { return "wait for the fleet to catch up" }

func (s settle) play(ctx context.Context, p *player) error {
	check := p.check
	if s.quiet {
		check = p.checkAtRest
	}
	err := p.await(ctx, check)
	p.past.rests = append(p.past.rests, time.Now())
	return err
}

type relabel struct{ member, tier string }

func (r relabel) String() string { return fmt.Sprintf("relabel %s: %s", r.member, r.tier) }

func (r relabel) play(ctx context.Context, p *player) error {
	return p.update(ctx, ref{"Cluster", r.member}, func(obj client.Object) {
		metav1.SetMetaDataLabel(&obj.(*clusterv1alpha1.Cluster).ObjectMeta, tierLabel, r.tier)
	})
}

// taint sets the history's own taint, or with no effect removes it.
type taint struct {
	member string
	effect corev1.TaintEffect
}

func (t taint) String() string {
	return fmt.Sprintf("taint %s: %s", t.member, cmp.Or(t.effect, "none"))
}

func (t taint) play(ctx context.Context, p *player) error {
	return p.update(ctx, ref{"Cluster", t.member}, func(obj client.Object) { setTaint(obj.(*clusterv1alpha1.Cluster), t.effect) })
}

func setTaint(cluster *clusterv1alpha1.Cluster, effect corev1.TaintEffect) {
	cluster.Spec.Taints = slices.DeleteFunc(cluster.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taintKey })
	if effect != "" {
		cluster.Spec.Taints = append(cluster.Spec.Taints, corev1.Taint{Key: taintKey, Effect: effect})
	}
}

// join finishes a member's unjoin, and joins it anew. No fault may be open.
type join struct{ member string }

func (j join) String() string { return "join " + j.member }

func (j join) play(ctx context.Context, p *player) error {
	// It unjoins the member also if the history's own deletion was lost.
	since := time.Now()
	p.past.add(ref{"Cluster", j.member}, write{span: span{from: since}, step: p.step}, since)
	err := p.await(ctx, func(ctx context.Context) error {
		// An unjoin that waits for a suspension is given up, and tried again without that.
		attempt, giveUp := context.WithCancel(ctx)
		defer giveUp()
		err := p.fleet.rejoin(attempt, j.member, func(string) { giveUp() })
		if attempt.Err() == nil || err == nil {
			return err
		}
		w, unseen := p.observe(ctx)
		if unseen != nil {
			return unseen
		}
		return errors.Join(err, p.resume(ctx, w))
	})
	if err != nil {
		return err
	}
	p.joined(j.member, since)
	return nil
}
