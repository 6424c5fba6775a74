package robustness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

const (
	pollInterval = 200 * time.Millisecond
	// patience is how long a healed fleet has to come to rest. It allows for a busy machine.
	patience = 90 * time.Second
	// answerLimit is how long a history waits for a hub that may be down.
	answerLimit = 2 * time.Second
	lingerLimit = 3 * time.Second
)

// A player takes one history through a fleet, in a namespace of its own.
type player struct {
	fleet     *fleet
	history   history
	namespace ref
	patience  time.Duration
	// These clients work in the namespace. Those of the members go past the links.
	hub     client.Client
	members map[string]client.Client

	ledger    ledger
	past      *past
	witnesses map[string]*witness
	auditor   auditor
	// unmanaged holds the members' own objects, as they were planted.
	unmanaged map[place]client.Object
	// foreground has the deletions with --cascade=foreground that have not been seen to end.
	foreground []foregroundDeletion
	// deletedHostNamespace is the UID of the host's namespace that was last deleted.
	deletedHostNamespace types.UID
	// saved says when a member's etcd was copied, and backup what the hub's backup holds.
	saved  time.Time
	backup *backup
	// step and hangUp are the current step's.
	step   int
	hangUp time.Duration

	acknowledged, unanswered int
	// journal says when each step was played, to be read beside the processes' logs.
	journal strings.Builder
}

func newPlayer(f *fleet, name string, h history) *player {
	namespace := fmt.Sprintf("seed-%s-%s", name, rand.String(4))
	p := &player{
		fleet: f, history: h, namespace: ref{"Namespace", namespace}, patience: patience, ledger: ledger{}, unmanaged: map[place]client.Object{},
		hub: client.NewNamespacedClient(f.hub, namespace), members: map[string]client.Client{}, past: newPast(), witnesses: map[string]*witness{},
	}
	for _, name := range members {
		p.members[name] = client.NewNamespacedClient(f.members[name].client, namespace)
		p.witnesses[name] = newWitness(name, namespace, f.members[name].client)
		p.joined(name, time.Now())
	}
	return p
}

func (p *player) joined(member string, since time.Time) {
	r, cluster := ref{"Cluster", member}, freshCluster(member)
	p.ledger.acknowledge(r, content(cluster))
	p.past.add(r, write{span: span{from: since}, object: cluster, acknowledged: true}, time.Now())
}

// run plays the history, heals the fleet, and returns the first promise that it finds broken.
func (p *player) run(ctx context.Context) error {
	for _, w := range p.witnesses {
		w.start(ctx, time.Time{})
		defer func() { w.stop() }()
	}
	if err := p.prepare(ctx); err != nil {
		return fmt.Errorf("preparing: %w", err)
	}
	auditing, stop := context.WithCancel(ctx)
	var audit sync.WaitGroup
	audit.Go(func() { p.audit(auditing) })
	defer audit.Wait()
	defer stop()
	if err := errors.Join(p.play(ctx), heal{}.play(ctx, p)); err != nil {
		return err
	}
	p.note("healed")
	if err := p.await(ctx, p.checkAtRest); err != nil {
		return err
	}
	p.note("at rest")
	if err := p.clear(ctx); err != nil {
		return fmt.Errorf("after everything was deleted: %w", err)
	}
	p.note("cleared")
	return nil
}

func (p *player) prepare(ctx context.Context) error {
	if err := p.await(ctx, p.fleet.reset); err != nil {
		return err
	}
	// member1 has the namespace already. In the others Skein makes it, and then finds strangers in it.
	if err := p.plant(ctx, "member1", p.namespace.blank()); err != nil {
		return err
	}
	if err := p.hub.Create(ctx, p.namespace.blank()); err != nil {
		return err
	}
	bystander, foreign := ref{"ConfigMap", "bystander"}, newTemplate(notes, theirs, 0)
	foreign.SetLabels(map[string]string{fleetv1alpha1.FleetLabel: "another-fleet", workv1alpha2.ManagedLabel: "true"})
	return errors.Join(
		p.plant(ctx, "member1", newTemplate(legacy, theirs, 0)),
		p.plant(ctx, "member2", newTemplate(bystander, theirs, 0)),
		p.plant(ctx, pullMember, foreign))
}

// plant gives a member an object of its own, and records it once the member's controllers are done with it.
func (p *player) plant(ctx context.Context, member string, obj client.Object) error {
	return p.await(ctx, func(ctx context.Context) error {
		if err := p.members[member].Create(ctx, obj.DeepCopyObject().(client.Object)); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		planted, err := get(ctx, p.members[member], refOf(obj))
		if d, ok := planted.(*appsv1.Deployment); ok && !rolledOut(d) {
			return fmt.Errorf("%s's controllers have yet to finish with %s", member, refOf(obj))
		}
		p.unmanaged[place{member, refOf(obj)}] = planted
		return err
	})
}

func (p *player) play(ctx context.Context) error {
	defer func() { p.step, p.hangUp = len(p.history), 0 }()
	for i, s := range p.history {
		p.note(fmt.Sprintf("%3d  %s", i, s))
		p.step, p.hangUp = i, s.hangUp
		if err := s.play(ctx, p); err != nil {
			return fmt.Errorf("step %d: %w", i, err)
		}
		time.Sleep(s.pause)
		if err := errors.Join(p.checkForeground(ctx), p.auditor.verdict(), p.past.judgeStaging(p.lives())); err != nil {
			return fmt.Errorf("after step %d: %w", i, err)
		}
	}
	return nil
}

func (p *player) note(what string) {
	fmt.Fprintf(&p.journal, "\n%s %s", time.Now().Format(clock), what)
}

// await repeats try until it passes, and otherwise returns its last error. A breach that no wait can mend ends it at once.
func (p *player) await(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	var last error
	// Looking takes CPU from the fleet, so a long wait looks less often.
	delay := wait.Backoff{Duration: pollInterval, Factor: 1.1, Steps: math.MaxInt, Cap: time.Second}.DelayFunc()
	err := delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := errors.Join(p.fleet.revive(), p.auditor.verdict(), p.past.judgeStaging(p.lives())); err != nil {
			return false, err
		}
		err := try(ctx)
		if b, ok := errors.AsType[breach](err); err == nil || ok && b.promise.always {
			return true, err
		}
		if last == nil || ctx.Err() == nil && err.Error() != last.Error() {
			last = err
			p.note(fmt.Sprintf("     waiting: %.150q", err))
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("after %s: %w", p.patience, last)
	}
	return err
}

// linger waits for something that makes the next step more telling, but that a fault may prevent.
func (p *player) linger(ctx context.Context, done func(context.Context) bool) {
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, lingerLimit, true, func(ctx context.Context) (bool, error) { return done(ctx), nil })
}

// write reads an object, which is nil if there is none, and has change replace that very version. It tries
// again after a conflict. That the hub is away is no failure.
func (p *player) write(ctx context.Context, r ref, change func(ctx context.Context, current client.Object) error) error {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	for {
		current, err := get(ctx, p.hub, r)
		if err != nil {
			fmt.Fprintf(&p.journal, " [not sent: %.80s]", err)
			return nil
		}
		if err := p.ledger.read(r, content(current)); err != nil {
			return err
		}
		if current != nil && current.GetDeletionTimestamp() != nil {
			p.journal.WriteString(" [not sent: it is being deleted]")
			return nil
		}
		if err := change(ctx, current); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// update edits an object if it exists.
func (p *player) update(ctx context.Context, r ref, edit func(client.Object)) error {
	return p.write(ctx, r, func(ctx context.Context, current client.Object) error {
		if current == nil {
			return nil
		}
		edit(current)
		return p.send(ctx, r, write{object: current}, func(ctx context.Context) error { return p.hub.Update(ctx, current) })
	})
}

// send makes the request for a write, and enters the outcome in the ledger and the past. It returns only refusals.
func (p *player) send(ctx context.Context, r ref, w write, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(p.hangUp, answerLimit))
	defer cancel()
	if w.from, w.step = time.Now(), p.step; w.object != nil {
		w.object = w.object.DeepCopyObject().(client.Object) // the request may fill it with the answer
	}
	switch err := request(ctx); {
	case err == nil:
		p.acknowledged++
		p.ledger.acknowledge(r, content(w.object))
		w.acknowledged = true
	case apierrors.IsConflict(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return err
	default:
		p.unanswered++
		p.ledger.doubt(r, content(w.object))
		fmt.Fprintf(&p.journal, " [unanswered: %.80s]", err)
	}
	p.past.add(r, w, time.Now())
	return nil
}

// check judges the fleet as it is now, and helps its claims, suspended policies and rollouts along.
func (p *player) check(ctx context.Context) error {
	if err := p.fleet.checkLogs(); err != nil {
		return err
	}
	if err := p.checkForeground(ctx); err != nil {
		return err
	}
	w, err := p.observe(ctx)
	if err != nil {
		return errors.Join(errors.Join(p.past.judge(p.lives())...), err)
	}
	verdict := w.check()
	if verdict == nil {
		verdict = p.checkStrays(ctx, w)
	}
	if err := p.provision(ctx, w); err != nil {
		return err
	}
	if len(w.checkDeleted()) == 0 {
		if err := p.resume(ctx, w); err != nil {
			return err
		}
	}
	for _, policy := range all[*fleetv1alpha1.RolloutPolicy](w) {
		if err := p.shepherd(ctx, policy); err != nil {
			return err
		}
	}
	return cmp.Or(p.unpin(ctx, w), verdict)
}

func (p *player) checkAtRest(ctx context.Context) error {
	if err := p.check(ctx); err != nil {
		return err
	}
	if err := p.fleet.checkQuiet(ctx); err != nil {
		return err
	}
	return p.check(ctx)
}

// clear deletes all that the history left, which must empty the members, and then calls the namespace back from them.
// To delete the namespace instead would keep five controller managers busy into the next seed.
func (p *player) clear(ctx context.Context) error {
	err := p.await(ctx, func(ctx context.Context) error {
		if err := p.deleteOrphansOf(ctx, api); err != nil { // or they would hold up the deletion of its claim
			return err
		}
		for r, e := range p.ledger {
			if r.kind != "Cluster" && e.certain != absent {
				if err := (remove{object: r}).play(ctx, p); err != nil {
					return err
				}
				if p.ledger[r].certain != absent {
					return fmt.Errorf("the hub did not answer the deletion of %s", r)
				}
			}
		}
		return p.check(ctx)
	})
	if err != nil {
		return err
	}
	return p.await(ctx, func(ctx context.Context) error {
		if err := p.tidy(ctx); err != nil {
			return err
		}
		bare := p.namespace.blank()
		skipped := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.namespace.name, Labels: map[string]string{"namespace.karmada.io/skip-auto-propagation": "true"}}}
		return p.hub.Patch(ctx, skipped, client.MergeFrom(bare))
	})
}

func (p *player) deleteOrphansOf(ctx context.Context, deployment ref) (err error) {
	if !slices.ContainsFunc(p.past.writes[deployment], write.orphans) {
		return nil
	}
	p.past.add(deployment, write{span: span{from: time.Now()}, step: p.step}, time.Now())
	for _, member := range p.members {
		err = errors.Join(err, member.DeleteAllOf(ctx, &appsv1.ReplicaSet{}, client.MatchingLabels{appLabel: deployment.name}))
	}
	return err
}

// tidy deletes what rightly stayed in the members, so that it takes no capacity from later histories.
func (p *player) tidy(ctx context.Context) error {
	for name, member := range p.members {
		left, err := list(ctx, p.fleet.members[name].client, p.namespace.name, append([]string{"ReplicaSet"}, memberKinds...)...)
		if err != nil {
			return err
		}
		for _, obj := range left {
			if p.unmanaged[place{name, refOf(obj)}] != nil || obj.GetName() == rootCA || obj.GetLabels()[appLabel] == legacy.name {
				continue
			}
			if err := member.Delete(ctx, obj, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// get returns nil if there is no such object. A path that is not served yet is an error.
func get(ctx context.Context, c client.Client, r ref) (client.Object, error) {
	obj := r.blank()
	switch err := c.Get(ctx, client.ObjectKey{Name: r.name}, obj); {
	case err == nil:
		return obj, nil
	case apierrors.IsNotFound(err) && strings.Contains(err.Error(), fmt.Sprintf("%q not found", r.name)):
		return nil, nil
	default:
		return nil, err
	}
}
