package robustness

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// This file restates docs/deletion.md. It judges what the witnesses saw by what the history did, and reads nothing from the hub.

const clock = "15:04:05.000"

// judge returns a breach for each deletion, creation or edit in a member that no rule allows.
func (p *past) judge(lives []life) (errs []error) {
	for _, l := range lives {
		if !l.alive() && !l.lost && !p.swept.Has(l.object.GetUID()) {
			errs = append(errs, p.judgeDeletion(l, lives))
		}
		if _, derived := workloadOf(l.object); !derived {
			errs = append(errs, p.judgeChanges(l))
		}
	}
	return errs
}

// reach is the time in which a write may have led to an object's deletion: from its making, less Skein's lag.
func (p *past) reach(l life) span {
	from := p.horizon(l.born())
	// A creationTimestamp has only whole seconds, but what was first seen after a rest was also made after it.
	for _, rest := range p.rests {
		if rest.After(from) && rest.Before(l.seen()) && !l.rewound {
			from = rest
		}
	}
	return span{from, l.ended}
}

func (p *past) judgeDeletion(l life, lives []life) error {
	broken := func(promise promise, why string) error {
		return promise.broken("%s (%s, UID %s, first seen at %s) was deleted at %s, %s",
			l.place, versionOf(l.object), l.object.GetUID(), l.seen().Format(clock), l.ended.Format(clock), why)
	}
	workload, derived := workloadOf(l.object)
	switch {
	case derived && l.kind == "Pod":
		if !p.podMayGo(l, workload) {
			return broken(cascade, "though its workload was deleted with --cascade=orphan")
		}
	case derived:
		if !p.claimMayGo(l, workload, lives) {
			return broken(claimsStay, "though nobody had deleted "+workload.String()+" with what it owns")
		}
	case versionOf(l.object) == theirs:
		return broken(untouched, "and is not Skein's")
	case p.hold.has(l.ended):
		return broken(hold, "while the fleet was on hold")
	case isData(l.ref):
		if !p.templateDeleted(l) {
			return broken(dataStays, "though nobody had deleted its template")
		}
	case p.reviewed.Has(l.place) && p.hubWentBack(l.ended):
	case !p.copyMayGo(l):
		return broken(deletionAsked, "though nothing could have taken its place away")
	}
	return nil
}

// templateDeleted reports whether a copy's own template was deleted: the one that its version is of, and no earlier one of that name.
func (p *past) templateDeleted(l life) bool {
	return len(p.deletions(l.ref, versionOf(l.object), l.ended)) > 0
}

// dismissed reports whether a copy's template was deleted or its cluster unjoined. Either removes it without waiting for anything.
func (p *past) dismissed(l life) bool {
	return p.templateDeleted(l) || p.deletedDuring(ref{"Cluster", l.member}, p.reach(l))
}

func (p *past) copyMayGo(l life) bool {
	return l.ref != keeper && p.dismissed(l) || p.mayLosePlace(l.place, p.reach(l)) || p.mayBeTakenBack(l)
}

// mayLosePlace reports whether some mix of the states that the hub may have had in a span gives a template no place in a cluster.
// Any mix counts, since each of Skein's caches lags by itself.
func (p *past) mayLosePlace(at place, s span) bool {
	if at.ref == once {
		// A finished Job keeps its clusters through every edit. Deleting its policy, which has withdrawOnDeletion, withdraws it.
		return p.deletedDuring(at.policy(), s)
	}
	if workloads := users[at.ref]; workloads != nil {
		return slices.ContainsFunc(workloads, func(user ref) bool {
			return p.deletedDuring(user, s) || p.mayLosePlace(place{at.member, user}, s)
		})
	}
	return slices.ContainsFunc(p.during(at.policy(), s), func(w write) bool {
		if w.deletes() {
			return at.ref != keeper // the others' policies have withdrawOnDeletion
		}
		terms := w.object.(*policyv1alpha1.PropagationPolicy).Spec.Placement
		divides := terms.ReplicaScheduling != nil && hasReplicas(at.ref)
		switch {
		case divides && p.replicasDuring(at.ref, s).Has(0):
			return true
		case isTypo(terms.ClusterAffinity):
			return false
		case divides:
			return p.mayBeDividedAnew(at.ref, s)
		}
		return p.anyCluster(at.member, s, func(cluster *clusterv1alpha1.Cluster) bool {
			return !matches(terms.ClusterAffinity, cluster) || evicts(cluster) && len(terms.ClusterTolerations) == 0
		})
	})
}

// mayBeDividedAnew lists what moves divided shares. A relabel, an outage and a typo do not.
func (p *past) mayBeDividedAnew(workload ref, s span) bool {
	meant := slices.DeleteFunc(p.during(workload.policy(), s), func(w write) bool {
		return !w.deletes() && isTypo(w.object.(*policyv1alpha1.PropagationPolicy).Spec.Placement.ClusterAffinity)
	})
	return len(meant) > 1 || len(p.replicasDuring(workload, s)) > 1 || p.faultedDuring(s, loseNodes, members...) ||
		slices.ContainsFunc(members, func(name string) bool {
			return p.deletedDuring(ref{"Cluster", name}, s) || p.anyCluster(name, s, evicts)
		})
}

func (p *past) replicasDuring(workload ref, s span) sets.Set[int32] {
	counts := sets.New[int32]()
	for _, w := range p.during(workload, s) {
		if !w.deletes() {
			counts.Insert(replicasOf(w.object))
		}
	}
	return counts
}

func (p *past) anyCluster(name string, s span, test func(*clusterv1alpha1.Cluster) bool) bool {
	return slices.ContainsFunc(p.during(ref{"Cluster", name}, s), func(w write) bool {
		return !w.deletes() && test(w.object.(*clusterv1alpha1.Cluster))
	})
}

func evicts(cluster *clusterv1alpha1.Cluster) bool {
	return taintOf(cluster) == corev1.TaintEffectNoExecute
}

// claimMayGo allows a StatefulSet's claim to go only with a copy of the StatefulSet whose template was deleted, and not as an orphan.
func (p *past) claimMayGo(claim life, set ref, lives []life) bool {
	return slices.ContainsFunc(lives, func(l life) bool {
		return l.place == place{claim.member, set} && span{l.born(), l.ended}.overlaps(span{p.horizon(claim.ended), claim.ended}) &&
			slices.ContainsFunc(p.deletions(set, versionOf(l.object), claim.ended), write.cascades)
	})
}

// podMayGo allows an orphan to go only for what would also have ended a pod that has an owner. Other pods are their member's business.
func (p *past) podMayGo(pod life, workload ref) bool {
	s := p.reach(pod)
	writes := p.during(workload, s)
	orphaned := slices.IndexFunc(writes, write.orphans)
	if orphaned < 0 {
		return true
	}
	replaced := slices.ContainsFunc(writes, func(w write) bool {
		return w.cascades() || !w.deletes() && versionOf(w.object) != versionOf(pod.object)
	})
	// A successor may divide its replicas otherwise.
	redivided := orphaned < len(writes)-1 && slices.ContainsFunc(p.during(workload.policy(), s), func(w write) bool {
		return !w.deletes() && w.object.(*policyv1alpha1.PropagationPolicy).Spec.Placement.ReplicaScheduling != nil
	})
	rolledBack := len(p.during(gated, s)) > 0 || pod.rewound || p.hubWentBack(pod.ended)
	return replaced || redivided || rolledBack || len(p.replicasDuring(workload, s)) > 1 ||
		p.mayLosePlace(place{pod.member, workload}, s) || p.deletedDuring(ref{"Cluster", pod.member}, s) || p.faultedDuring(s, loseNodes, pod.member)
}

// judgeChanges looks at a copy's creation and edits.
func (p *past) judgeChanges(l life) error {
	for i, c := range l.changes {
		broken := func(promise promise, why string) error {
			return promise.broken("%s got %s at %s, %s", l.place, c.content, c.seen.Format(clock), why)
		}
		switch {
		case c.rewind || versionOf(l.object) == theirs:
		case i == 0 && l.ref == once && len(p.rests) > 0 && c.seen.After(p.rests[0]):
			return broken(runsOnce, "as a new copy, though the Job had finished")
		case i > 0 && p.hold.has(c.seen) && l.seen().Before(p.hold.from) && !p.editedOnHold(l.ref):
			return broken(hold, "though it held "+l.changes[i-1].content+", which is newer than the backup")
		case p.suspended(l.place, c.seen):
			return broken(suspension, "while dispatching to it was suspended")
		}
	}
	return nil
}

func (p *past) editedOnHold(r ref) bool {
	return slices.ContainsFunc(p.writes[r], func(w write) bool { return w.from.After(p.hold.from) })
}

// suspended reports whether every state of a copy's policy that Skein may have been acting on at t suspends it.
func (p *past) suspended(at place, t time.Time) bool {
	policies := p.during(at.policy(), span{p.horizon(t), t})
	return len(policies) > 0 && !slices.ContainsFunc(policies, func(w write) bool {
		return w.deletes() || !suspends(w.object.(*policyv1alpha1.PropagationPolicy), at.member)
	})
}

// judgeOrder has what pods need come first and go last. It compares kinds, so every watch must have caught up.
func (p *past) judgeOrder(lives []life) (errs []error) {
	for _, l := range lives {
		if _, derived := workloadOf(l.object); derived {
			continue
		}
		if l.made > 0 && !p.hubWentBack(l.seen()) && !p.faultedDuring(span{to: l.seen()}, goBack, l.member) {
			errs = append(errs, p.judgeArrival(l, lives))
		}
		if l.deleted > 0 && !p.dismissed(l) && !p.hubWentBack(l.ended) {
			errs = append(errs, p.judgeDeparture(l, lives))
		}
	}
	return errs
}

func (p *past) judgeArrival(workload life, lives []life) error {
	s := span{p.horizon(workload.born()), workload.seen()}
	for dependency, workloads := range users {
		known := slices.ContainsFunc(p.writes[dependency], func(w write) bool { return w.acknowledged && w.from.Before(s.from) })
		// A cluster may be at any revision since the last rest, and so at one without the dependency.
		missing := p.deletedDuring(dependency, s) || p.staged(dependency) && p.deletedDuring(dependency, span{p.lastRest(s.to), s.to})
		if !slices.Contains(workloads, workload.ref) || !known || missing || p.deletedDuring(ref{"Cluster", workload.member}, s) {
			continue
		}
		if !slices.ContainsFunc(lives, func(l life) bool {
			return l.place == place{workload.member, dependency} && l.mayHaveLivedAt(workload.made)
		}) {
			return order.broken("%s was made at %s, before its %s", workload.place, workload.seen().Format(clock), dependency)
		}
	}
	return nil
}

func (p *past) judgeDeparture(gone life, lives []life) error {
	for _, l := range lives {
		if l.member != gone.member || !l.livedAt(gone.deleted) {
			continue
		}
		workload, _ := workloadOf(l.object)
		uses := l.kind == "Pod" && slices.Contains(users[gone.ref], workload)
		// A workload that has only just arrived may have crossed with the Service's removal.
		beside := gone.ref == front && l.ref == api && l.seen().Before(p.horizon(gone.ended)) &&
			len(p.deletions(api, versionOf(l.object), gone.ended)) == 0
		if uses || beside {
			return order.broken("%s was deleted at %s, while %s was still there", gone.place, gone.ended.Format(clock), l.ref)
		}
	}
	return nil
}

// livedAt is true if the object is known to have existed at a revision of its member, and mayHaveLivedAt unless it is known not to have.
func (l life) livedAt(revision uint64) bool {
	return l.made > 0 && l.made < revision && (l.alive() || l.deleted > revision)
}

func (l life) mayHaveLivedAt(revision uint64) bool {
	return l.made < revision && (l.deleted == 0 || l.deleted > revision)
}
