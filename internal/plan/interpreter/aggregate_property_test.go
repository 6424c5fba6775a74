package interpreter

import (
	"context"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubectl/pkg/polymorphichelpers"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/autoscaling/install"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/networking/install"
	_ "k8s.io/kubernetes/pkg/apis/policy/install"
	daemonsets "k8s.io/kubernetes/pkg/registry/apps/daemonset"
	deployments "k8s.io/kubernetes/pkg/registry/apps/deployment"
	replicasets "k8s.io/kubernetes/pkg/registry/apps/replicaset"
	statefulsets "k8s.io/kubernetes/pkg/registry/apps/statefulset"
	autoscalers "k8s.io/kubernetes/pkg/registry/autoscaling/horizontalpodautoscaler"
	cronjobs "k8s.io/kubernetes/pkg/registry/batch/cronjob"
	jobs "k8s.io/kubernetes/pkg/registry/batch/job"
	claims "k8s.io/kubernetes/pkg/registry/core/persistentvolumeclaim"
	pods "k8s.io/kubernetes/pkg/registry/core/pod"
	services "k8s.io/kubernetes/pkg/registry/core/service"
	ingresses "k8s.io/kubernetes/pkg/registry/networking/ingress"
	budgets "k8s.io/kubernetes/pkg/registry/policy/poddisruptionbudget"
	"pgregory.net/rapid"
)

// fleet is a template and its copies at one moment.
type fleet struct {
	Aggregation
	// copies has nil for a member that does not run the present template, or has not reported.
	copies []*unstructured.Unstructured
	// nowhere says that the template wants to run and has no cluster.
	nowhere bool
}

// drawFleet draws a template, with the status that it was left with, and its members.
func drawFleet(t *rapid.T, kind string, generation int64, status map[string]any) fleet {
	m := models[kind]
	f := fleet{Aggregation: Aggregation{Placed: !rarely(t, "unplaced"), Mode: Mode(anyOf(t, string(Divided), string(Summed), string(WeakestMember)))}}
	divided := f.Mode == Divided || f.Mode == WeakestMember && rarely(t, "divided")
	replicas := rapid.Int32Range(0, 4).Draw(t, "replicas")
	shares := slices.Repeat([]int32{replicas}, rapid.IntRange(0, 3).Draw(t, "members"))
	if divided && len(shares) > 0 {
		replicas = 0
		for i := range shares {
			shares[i] = rapid.Int32Range(0, 4).Draw(t, "share")
			replicas += shares[i]
		}
	}
	f.nowhere = len(shares) == 0 && (!m.scalable || replicas > 0)
	f.Template = object(t, kind, fmt.Sprintf("metadata: {generation: %d, resourceVersion: '1', creationTimestamp: %s}, spec: {%s}",
		generation, moment(t, 0), m.spec(t, replicas)))
	if status != nil {
		f.Template.Object["status"] = status
	}

	for i, share := range shares {
		const copyGeneration = 5
		runs := about(t, share) // An override, or the member's autoscaler.
		observed := int64(copyGeneration)
		if rarely(t, "unobserved") {
			observed--
		}
		live := object(t, kind, fmt.Sprintf("metadata: {generation: %d}, spec: {%s}, status: {%s}",
			copyGeneration, m.spec(t, runs), m.status(t, runs, observed)))
		report := reportOf(t, fmt.Sprint("member", i), share, live)
		switch usually(t, "reported", "stale", "silent") {
		case "stale":
			report.Current, live = false, nil
		case "silent":
			report.Status, live = nil, nil
		}
		f.Reports, f.copies = append(f.Reports, report), append(f.copies, live)
	}
	return f
}

func (f fleet) aggregated(t *rapid.T) *unstructured.Unstructured {
	status, err := kindOf(f.Template).Aggregate(context.Background(), f.Aggregation)
	must(t, err)
	template := f.Template.DeepCopy()
	template.Object["status"] = status
	return template
}

func (f fleet) everywhere(test func(*unstructured.Unstructured) bool) bool {
	return f.Placed && !f.nowhere &&
		!slices.ContainsFunc(f.copies, func(live *unstructured.Unstructured) bool { return live == nil || !test(live) })
}

// checkHistories runs a property at each moment of short histories of every kind, in which the
// template is edited now and then, and anything may happen in the members.
func checkHistories(t *testing.T, property func(t *rapid.T, f fleet, after *unstructured.Unstructured)) {
	for kind := range models {
		t.Run(kind, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				var status map[string]any
				generation := int64(1)
				for range 4 {
					f := drawFleet(t, kind, generation, status)
					after := f.aggregated(t)
					property(t, f, after)
					status = mapAt(after.Object, "status")
					generation += rapid.Int64Range(0, 1).Draw(t, "edits")
				}
			})
		})
	}
}

func TestTemplateIsCurrentExactlyWhenEveryCopyIs(t *testing.T) {
	checkHistories(t, func(t *rapid.T, f fleet, after *unstructured.Unstructured) {
		before, err := decode[commonStatus](f.Template, "status")
		must(t, err)
		if before.Conditions.isTrue(jobComplete) || before.Conditions.isTrue(jobFailed) {
			return // A Job finishes once, whatever its members do afterwards.
		}
		template, copies := isCurrent(after), f.everywhere(isCurrent)
		if template && !copies && !models[after.GetKind()].mute || copies && !template && f.Mode != Summed {
			t.Fatalf("Current is %v for the template and %v for its copies: %v", template, copies, after.Object)
		}
	})
}

func TestRolloutStatusPassesOnlyIfItWouldInEveryMember(t *testing.T) {
	checkHistories(t, func(t *rapid.T, f fleet, after *unstructured.Unstructured) {
		viewer, err := polymorphichelpers.StatusViewerFor(after.GroupVersionKind().GroupKind())
		if err != nil {
			return // kubectl waits for only three kinds.
		}
		passes := func(obj *unstructured.Unstructured) bool {
			_, done, err := viewer.Status(obj, 0)
			return done && err == nil
		}
		if passes(after) && !f.everywhere(passes) {
			t.Fatalf("passes too early: %v", after.Object)
		}
		if !passes(after) && f.Mode != Summed && f.everywhere(isCurrent) {
			t.Fatalf("never passes: %v", after.Object)
		}
	})
}

// Helm 3 takes a DaemonSet for ready once it is observed, all of its pods are updated, and all but maxUnavailable are ready.
func TestHelm3PassesADaemonSetOnlyIfEveryCopyHasRolledOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawFleet(t, "DaemonSet", 2, nil)
		if rarely(t, "stalled") {
			f.Stalled = "the canary has failed"
		}
		passes := func(obj *unstructured.Unstructured) bool {
			set := defaulted(t, obj).(*appsv1.DaemonSet)
			status, spared := set.Status, set.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable.IntVal
			return status.ObservedGeneration == set.Generation && status.UpdatedNumberScheduled == status.DesiredNumberScheduled &&
				status.NumberReady >= status.DesiredNumberScheduled-spared
		}
		rolledOut := func(live *unstructured.Unstructured) bool {
			return daemonSetRolledOut(defaulted(t, live).(*appsv1.DaemonSet))
		}
		after := f.aggregated(t)
		if passes(after) && !f.everywhere(rolledOut) {
			t.Fatalf("passes too early: %v", after.Object)
		}
		if !passes(after) && f.everywhere(isCurrent) && f.everywhere(passes) {
			t.Fatalf("never passes: %v", after.Object)
		}
	})
}

func TestObservedGenerationAdvancesOnlyWhenEveryMemberHasObserved(t *testing.T) {
	checkHistories(t, func(t *rapid.T, f fleet, after *unstructured.Unstructured) {
		observed := func(live *unstructured.Unstructured) bool { return observedGeneration(live) == live.GetGeneration() }
		if observedGeneration(after) > observedGeneration(f.Template) && !f.everywhere(observed) {
			t.Fatalf("advanced too early: %v", after.Object)
		}
	})
}

func TestStatusComesToRestWhateverTheOrderOfReports(t *testing.T) {
	checkHistories(t, func(t *rapid.T, f fleet, after *unstructured.Unstructured) {
		// Through the server's own decoding and defaults, as the next sync will read it.
		stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(defaulted(t, after))
		must(t, err)
		f.Template = after.DeepCopy()
		f.Template.Object["status"] = stored["status"]
		f.Reports = rapid.Permutation(f.Reports).Draw(t, "order")
		equal(t, f.Template.Object, f.aggregated(t).Object)
	})
}

var statusStrategies = map[string]rest.RESTUpdateStrategy{
	"Deployment": deployments.StatusStrategy, "ReplicaSet": replicasets.StatusStrategy,
	"StatefulSet": statefulsets.StatusStrategy, "DaemonSet": daemonsets.StatusStrategy,
	"Job": jobs.StatusStrategy, "CronJob": cronjobs.StatusStrategy,
	"Pod": pods.StatusStrategy, "Service": services.StatusStrategy, "Ingress": ingresses.StatusStrategy,
	"PersistentVolumeClaim": claims.StatusStrategy, "PodDisruptionBudget": budgets.StatusStrategy,
	"HorizontalPodAutoscaler": autoscalers.StatusStrategy,
}

func TestKubernetesAcceptsEveryStatus(t *testing.T) {
	checkHistories(t, func(t *rapid.T, f fleet, after *unstructured.Unstructured) {
		internal := func(obj *unstructured.Unstructured) runtime.Object {
			converted, err := legacyscheme.Scheme.ConvertToVersion(defaulted(t, obj), runtime.InternalGroupVersioner)
			must(t, err)
			return converted
		}
		errs := statusStrategies[after.GetKind()].ValidateUpdate(context.Background(), internal(after), internal(f.Template))
		must(t, errs.ToAggregate())
	})
}

func defaulted(t *rapid.T, obj *unstructured.Unstructured) runtime.Object {
	typed, err := legacyscheme.Scheme.New(obj.GroupVersionKind())
	must(t, err)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, typed, true))
	legacyscheme.Scheme.Default(typed)
	return typed
}
