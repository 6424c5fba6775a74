package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// editGap keeps one edit's status writes out of the next one's delay.
const editGap = 250 * time.Millisecond

var errNoCopies = errors.New("there are no copies: run fanout first")

// A phase runs until its goal is seen, and may return a remark for the report.
type phase struct {
	run func(*lab, context.Context) (remark string, err error)
	// before and after are not measured.
	before, after func(*lab, context.Context) error
	// rests marks the phase that measures what the hub uses at rest.
	rests bool
}

var phases = map[string]phase{
	"rest":    {run: (*lab).rest, rests: true},
	"floor":   {run: (*lab).floor, after: (*lab).clearFloor},
	"fanout":  {run: (*lab).fanOut},
	"status":  {run: (*lab).status},
	"edit":    {run: (*lab).edit},
	"restart": {run: (*lab).restart},
	"resume":  {run: (*lab).resume},
	"relabel": {run: (*lab).relabel},
	"flap":    {run: (*lab).flap},
	"join":    {run: (*lab).join},
	"scale":   {run: (*lab).scale, before: (*lab).divide, after: (*lab).undivide},
	"delete":  {run: (*lab).delete},
	"bulk":    {run: (*lab).addBulk},
	"holders": {run: (*lab).holders},
	"pods":    {run: (*lab).addPods, before: (*lab).stopMemberControllers},
}

func (l *lab) rest(ctx context.Context) (string, error) { return "", pause(ctx, l.restTime) }

func (l *lab) floor(ctx context.Context) (string, error) {
	if l.standIns > 0 {
		return "", errors.New("stand-ins have no floor: leave it out of -phases")
	}
	if err := l.eachCopy(ctx, func(s site, i int) error { return l.create(ctx, s.(member).server, i) }); err != nil {
		return "", err
	}
	return "", l.awaitCopies(ctx, true)
}

func (l *lab) clearFloor(ctx context.Context) error {
	if err := l.eachCopy(ctx, func(s site, i int) error {
		return s.(member).AppsV1().Deployments(namespace).Delete(ctx, name(i), metav1.DeleteOptions{})
	}); err != nil {
		return err
	}
	return l.awaitCopies(ctx, false)
}

func (l *lab) fanOut(ctx context.Context) (string, error) {
	if err := inParallel(ctx, l.templates, clients, func(i int) error { return l.create(ctx, l.fleet, i) }); err != nil {
		return "", err
	}
	return "", l.awaitCopies(ctx, true)
}

// status plays the members' Deployment controllers, and waits for the templates to show their sums.
func (l *lab) status(ctx context.Context) (string, error) {
	if err := l.eachCopy(ctx, func(s site, i int) error { return l.makeReady(ctx, s, i) }); err != nil {
		return "", err
	}
	return "", l.awaitReadyIn(ctx, len(l.sites))
}

func (l *lab) makeReady(ctx context.Context, s site, i int) error {
	seen, n := s.copyOf(name(i)), *l.deployment.Spec.Replicas
	if seen == nil {
		return errNoCopies
	}
	return s.setStatus(ctx, name(i), appsv1.DeploymentStatus{
		ObservedGeneration: seen.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"}},
	})
}

// awaitReadyIn waits until every template shows the ready replicas of that many sites.
func (l *lab) awaitReadyIn(ctx context.Context, sites int) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	templates := follow(ctx, l.fleet)
	return awaitEach(ctx, l.templates, func(i int) bool {
		t := templates.Get(namespace, name(i))
		return t != nil && int(t.ready) == int(*l.deployment.Spec.Replicas)*sites
	})
}

func (l *lab) edit(ctx context.Context) (string, error) {
	delays := make([]time.Duration, l.edits)
	for i := range delays {
		each, err := l.editOne(ctx, i%l.templates)
		if err != nil {
			return "", err
		}
		delays[i] = slices.Max(each)
		if err := pause(ctx, editGap); err != nil {
			return "", err
		}
	}
	slices.Sort(delays)
	return fmt.Sprintf("in the last member after %s at the median, %s at most", delays[len(delays)/2], delays[len(delays)-1]), nil
}

// editOne changes a template's image, and returns how long that took to reach each site.
func (l *lab) editOne(ctx context.Context, i int) ([]time.Duration, error) {
	before, delays := make([]int64, len(l.sites)), make([]time.Duration, len(l.sites))
	for j, s := range l.sites {
		if s.copyOf(name(i)) == nil {
			return nil, errNoCopies
		}
		before[j] = s.copyOf(name(i)).Generation
	}
	start := time.Now()
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":"shop","image":"registry.example/shop:%d"}]}}}}`, start.UnixNano())
	if _, err := l.fleet.AppsV1().Deployments(namespace).Patch(ctx, name(i), types.StrategicMergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return nil, err
	}
	return delays, awaitEach(ctx, len(l.sites), func(j int) bool {
		seen := l.sites[j].copyOf(name(i))
		delays[j] = seen.at.Sub(start).Round(time.Millisecond)
		return seen.Generation > before[j]
	})
}

// restart shows what the replay costs and writes.
func (l *lab) restart(ctx context.Context) (string, error) { return "", l.restartSkein(ctx) }

// resume edits the last template as soon as a restarted controller is ready, with the replay still ahead of it.
func (l *lab) resume(ctx context.Context) (string, error) {
	start := time.Now()
	if err := l.restartSkein(ctx); err != nil {
		return "", err
	}
	ready := time.Since(start).Round(time.Second)
	delays, err := l.editOne(ctx, l.templates-1)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("ready after %s; an edit made then is in the first member after %s, and in the last after %s", ready, slices.Min(delays), slices.Max(delays)), nil
}

func (l *lab) restartSkein(ctx context.Context) error {
	return errors.Join(l.demo(ctx, "stop", "hub-controller"), l.demo(ctx, "stop", "hub-apiserver"), l.demo(ctx, "start", "hub-controller"))
}

func (l *lab) delete(ctx context.Context) (string, error) {
	if err := inParallel(ctx, l.templates, clients, func(i int) error {
		return l.fleet.AppsV1().Deployments(namespace).Delete(ctx, name(i), metav1.DeleteOptions{})
	}); err != nil {
		return "", err
	}
	return "", l.awaitCopies(ctx, false)
}

// stopMemberControllers keeps the first member from running the pods that it is about to get.
func (l *lab) stopMemberControllers(ctx context.Context) error {
	return errors.Join(l.demo(ctx, "stop", "member1-nodes"), l.demo(ctx, "stop", "member1-kube-controller-manager"))
}

// addPods fills the first member with pods that Skein does not manage.
func (l *lab) addPods(ctx context.Context) (string, error) {
	first := l.realMembers[0].CoreV1()
	nodes, err := first.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d pods", l.pods), inParallel(ctx, l.pods, clients, func(i int) error {
		pod := &corev1.Pod{ObjectMeta: l.deployment.Spec.Template.ObjectMeta, Spec: l.deployment.Spec.Template.Spec}
		pod.GenerateName, pod.Spec.NodeName = name(i/10)+"-7d9c5b8f64-", nodes.Items[i%len(nodes.Items)].Name
		_, err := first.Pods(metav1.NamespaceDefault).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

// addBulk stores ConfigMaps that no policy selects, to show what a stored byte costs in memory.
func (l *lab) addBulk(ctx context.Context) (string, error) {
	const count, size = 4096, 16 << 10
	return fmt.Sprintf("%d MiB of ConfigMaps", count*size>>20), inParallel(ctx, count, clients, func(i int) error {
		bulk := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name(i)}, Data: map[string]string{"bulk": strings.Repeat("x", size)}}
		_, err := l.fleet.CoreV1().ConfigMaps(namespace).Create(ctx, bulk, metav1.CreateOptions{})
		return err
	})
}

func (l *lab) create(ctx context.Context, in *server, i int) error {
	d := l.deployment
	d.Name = name(i)
	_, err := in.AppsV1().Deployments(namespace).Create(ctx, &d, metav1.CreateOptions{})
	return err
}

func (l *lab) eachCopy(ctx context.Context, do func(s site, i int) error) error {
	n := len(l.sites)
	return inParallel(ctx, l.templates*n, clients*l.members, func(i int) error { return do(l.sites[i%n], i/n) })
}

func (l *lab) awaitCopies(ctx context.Context, present bool) error {
	n := len(l.sites)
	return awaitEach(ctx, l.templates*n, func(i int) bool { return (l.sites[i%n].copyOf(name(i/n)) != nil) == present })
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
