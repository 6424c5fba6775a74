package work_test

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/cli/review"
	"github.com/skein-dev/skein/internal/testing/hubtest"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const claimBinding = "resourcebindings/default/data-persistentvolumeclaim"

func TestAClaimOutlastsEverythingButItsOwnTemplate(t *testing.T) {
	h, east, west := start(t)
	work := workInEast("", "PersistentVolumeClaim", "data")
	h.Fleet.Apply(claim + web(usesClaim) + policy(deployments, to("east")))
	east.AwaitPresent(webRef)

	t.Log("The workload moves, and returns.")
	h.Fleet.Apply(policy(deployments, to("west")))
	east.AwaitGone(webRef)
	h.Fleet.Await(claimBinding, retainedIn, "east")
	h.Fleet.Apply(policy(deployments, to("east")))
	east.AwaitPresent(webRef)
	h.Fleet.Await(claimBinding, retainedIn, "west")

	t.Log("Its Work is deleted by hand.")
	first := h.Fleet.Get(work).GetUID()
	h.Fleet.Delete(work)
	h.Eventually("the Work is made again", func() bool { w := h.Fleet.Get(work); return w != nil && w.GetUID() != first })
	h.Fleet.Await(work, condition("Applied", "status"), "True")

	t.Log("The workload is deleted, and then the claim's binding.")
	h.Fleet.Delete(webRef)
	h.Fleet.Await(claimBinding, retainedIn, "east west")
	h.StopControllers()
	h.Fleet.Delete(claimBinding)
	h.StartControllers()
	h.Fleet.Await(claimBinding, retainedIn, "east west")
	neverDeleted(t, h, "east", "persistentvolumeclaims")
	neverDeleted(t, h, "west", "persistentvolumeclaims")

	t.Log("A retained copy that is deleted in its member is not made again.")
	west.Delete(claimRef)
	h.Fleet.Await(claimBinding, retainedIn, "east")

	h.Fleet.Delete(claimRef)
	east.AwaitGone(claimRef)
	h.Fleet.AwaitGone(work)
	h.Fleet.AwaitGone(claimBinding)
}

func TestAProtectedTemplateIsData(t *testing.T) {
	h, east, _ := start(t)
	const configMaps = "{apiVersion: v1, kind: ConfigMap}"
	h.Fleet.Apply(configMap("ledger") + policy(configMaps, to("east")+", withdrawOnDeletion: true"))
	east.AwaitPresent("configmaps/default/ledger")

	// The copy never gets the label.
	h.StopControllers()
	h.Fleet.Patch("configmaps/default/ledger", "metadata: {labels: {resourcetemplate.karmada.io/deletion-protected: Always}}")
	h.Fleet.Delete("propagationpolicies/default/p")
	h.StartControllers()
	h.Fleet.Await("resourcebindings/default/ledger-configmap", retainedIn, "east")
	neverDeleted(t, h, "east", "configmaps")
}

func TestAHostsClaimThatLosesItsLabelStaysAndIsTakenBack(t *testing.T) {
	h, east, _ := start(t)
	work := workInEast("", "PersistentVolumeClaim", "data")
	h.Host.Apply(strings.Replace(claim, "name: data", "name: data, labels: {fleet.skein.dev/template: 'true'}", 1))
	h.Fleet.Apply(policy("{apiVersion: v1, kind: PersistentVolumeClaim, name: data}", to("east")))
	east.AwaitPresent(claimRef)

	h.Host.Patch(claimRef, "metadata: {labels: null}")
	h.Fleet.AwaitGone(work)
	h.Host.Patch(claimRef, "metadata: {labels: {fleet.skein.dev/template: 'true'}}")
	h.Fleet.Await(work, condition("Applied", "status"), "True")
	neverDeleted(t, h, "east", "persistentvolumeclaims")

	h.Host.Delete(claimRef)
	east.AwaitGone(claimRef)
}

func TestDeletingAClusterReleasesItsData(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(claim + web(usesClaim) + policy(deployments, to("east")))
	east.AwaitPresent(webRef)
	h.Fleet.Delete("clusters/east")
	east.AwaitGone(webRef)
	east.Await(claimRef, "{.metadata.labels}", "")
	neverDeleted(t, h, "east", "persistentvolumeclaims")
}

func TestATypoRemovesNothingAndARelabelStillMoves(t *testing.T) {
	h, east, _ := start(t)
	const binding = "resourcebindings/default/web-deployment"
	selecting := func(env string) string {
		return policy(deployments, "placement: {clusterAffinity: {labelSelector: {matchLabels: {env: "+env+"}}}}")
	}
	h.Fleet.Apply(claim + web(usesClaim) + selecting("prod"))
	east.AwaitPresent(webRef)

	h.Fleet.Apply(selecting("prdo"))
	h.Fleet.Await(binding, condition("Scheduled", "reason"), "NoClusterFit")
	h.RestartControllers()
	h.Fleet.Patch(webRef, "spec: {replicas: 4}")
	east.Await(webRef, "{.spec.replicas}", "4")
	h.Fleet.Apply(selecting("prod"))
	h.Fleet.Await(binding, condition("Scheduled", "status"), "True")
	neverDeleted(t, h, "east", "deployments")

	h.Fleet.Patch("clusters/east", "metadata: {labels: {env: null}}")
	east.AwaitGone(webRef)
	h.Fleet.Await(claimBinding, retainedIn, "east")
}

func TestACascadeReachesTheMembersEvenIfTheControllersWereDown(t *testing.T) {
	for cascade, want := range map[metav1.DeletionPropagation]string{metav1.DeletePropagationOrphan: "Orphan", metav1.DeletePropagationForeground: "Foreground"} {
		t.Run(want, func(t *testing.T) {
			h, east, _ := start(t)
			// No policy names the kind of the second, so no cache of Skein's has it.
			h.Fleet.Apply(web("") + "{apiVersion: v1, kind: LimitRange, metadata: {name: unclaimed}}\n---\n" + policy(deployments, to("east")))
			east.AwaitPresent(webRef)
			east.Patch(webRef, "metadata: {finalizers: [example.com/slow]}")
			h.StopControllers()
			for _, ref := range []string{webRef, "limitranges/default/unclaimed"} {
				if err := h.Fleet.TryDelete(ref, cascade); err != nil {
					t.Fatal(err)
				}
			}
			h.StartControllers()

			if deletion := h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "deployments"}); !strings.Contains(deletion.Body, want) {
				t.Errorf("The copy was deleted with %s", deletion.Body)
			}
			h.Fleet.AwaitGone("limitranges/default/unclaimed")
			if cascade == metav1.DeletePropagationForeground {
				h.Fleet.Await(webRef, "{.metadata.finalizers[*]}", "fleet.skein.dev/foreground")
				east.Await(webRef, "{.metadata.finalizers[*]}", "example.com/slow")
				east.Patch(webRef, "metadata: {finalizers: null}")
			}
			h.Fleet.AwaitGone(webRef)
		})
	}
}

// finished is the status of a Job.
const finished = `{succeeded: 1, startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-01T00:00:01Z",
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`

func TestAJobRunsAgainOnlyIfItIsKnownNotToHaveFinished(t *testing.T) {
	h, east, _ := start(t)
	for _, name := range []string{"running", "quick", "unseen"} {
		h.Fleet.Apply("{apiVersion: batch/v1, kind: Job, metadata: {name: " + name + "}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}")
		h.Fleet.Apply(policy("{apiVersion: batch/v1, kind: Job}", to("east")))
		h.Fleet.Await(workInEast("batch", "Job", name), condition("Applied", "status"), "True")
	}

	first := east.Get("jobs/default/running").GetUID()
	east.Delete("jobs/default/running")
	h.Eventually("the unfinished Job is repaired", func() bool { j := east.Get("jobs/default/running"); return j != nil && j.GetUID() != first })

	lag := h.DelayWatch("east", "jobs")
	east.PatchStatus("jobs/default/quick", finished)
	east.Delete("jobs/default/quick")
	lag.Release()
	h.Fleet.Await("jobs/default/quick", condition("Complete", "status"), "True")
	h.Fleet.Await(workInEast("batch", "Job", "quick"), condition("Applied", "reason"), "Finished")

	h.StopControllers()
	east.PatchStatus("jobs/default/unseen", finished)
	east.Delete("jobs/default/unseen")
	h.StartControllers()
	h.Fleet.Await(workInEast("batch", "Job", "unseen"), condition("Applied", "reason"), "OutcomeUnknown")

	h.Fleet.Patch("jobs/default/quick", "metadata: {labels: {edited: 'yes'}}")
	h.Fleet.Await(workInEast("batch", "Job", "quick"), condition("Applied", "observedGeneration"), "2")
	if east.Get("jobs/default/quick") != nil || east.Get("jobs/default/unseen") != nil {
		t.Errorf("A finished Job was made again:\n%s", h.Writes(hubtest.Match{Target: "east", Resource: "jobs"}))
	}
}

func TestARunIsNotRepeatedByDeletingItsWorkOrByMovingIt(t *testing.T) {
	h, east, west := start(t)
	const podRef, jobRef, podBinding = "pods/default/once", "jobs/default/batch", "resourcebindings/default/once-pod"
	const selectors = "{apiVersion: v1, kind: Pod}, {apiVersion: batch/v1, kind: Job}"
	podWork, jobWork, serverWork := workInEast("", "Pod", "once"), workInEast("batch", "Job", "batch"), workInEast("", "Pod", "server")
	h.Fleet.Apply(pod("once", "restartPolicy: Never,") + pod("server", "") + policy(selectors, to("east")) +
		"{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}")
	for _, work := range []string{podWork, jobWork, serverWork} {
		h.Fleet.Await(work, condition("Applied", "status"), "True")
	}
	hub := versioned.NewForConfigOrDie(h.Fleet.Config)
	wantKept := func(works ...string) {
		t.Helper()
		for _, work := range works {
			stored := h.Fleet.Get(work)
			for _, only := range []*metav1.Preconditions{nil, {UID: new(stored.GetUID())}} {
				err := hub.WorkV1alpha1().Works(stored.GetNamespace()).Delete(t.Context(), stored.GetName(), metav1.DeleteOptions{Preconditions: only})
				if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "delete the template instead") {
					t.Fatalf("Deleting %s with the preconditions %v gives %v", work, only, err)
				}
			}
		}
	}

	t.Log("They finish, and the hub has yet to hear of it.")
	h.StopControllers()
	east.PatchStatus(podRef, "{phase: Succeeded}")
	east.PatchStatus(jobRef, finished)
	wantKept(podWork, jobWork)
	h.StartControllers()

	t.Log("The member removes the Pod, so that only its Work knows of it.")
	h.Fleet.Await(podRef, "{.status.phase}", "Succeeded")
	east.Delete(podRef)
	h.Fleet.Await(podWork, condition("Applied", "reason"), "Finished")
	wantKept(podWork)

	t.Log("A Pod that restarts is made again, and moves.")
	first := east.Get("pods/default/server").GetUID()
	h.Fleet.Delete(serverWork)
	h.Eventually("it is made again", func() bool { p := east.Get("pods/default/server"); return p != nil && p.GetUID() != first })
	h.Fleet.Apply(policy(selectors, to("west")))
	west.AwaitPresent("pods/default/server")
	h.CatchUp()
	h.Fleet.Want(podBinding, "{.spec.clusters[*].name}", "east")
	east.WantAbsent(podRef)
	west.WantAbsent(podRef)

	h.Fleet.Delete(podRef)
	h.Fleet.Delete(jobRef)
	h.Fleet.AwaitGone(podWork)
	h.Fleet.AwaitGone(jobWork)
	east.AwaitGone(jobRef)
}

func TestTheControllerStillMovesAndReleasesARun(t *testing.T) {
	h, east, west := start(t)
	const podRef, pods, preserved = "pods/default/once", "{apiVersion: v1, kind: Pod}", ", preserveResourcesOnDeletion: true"
	h.Fleet.Apply(pod("once", "restartPolicy: Never,") + policy(pods, to("west")+preserved))
	west.AwaitPresent(podRef)
	h.Fleet.Apply(policy(pods, to("east")+preserved))
	east.AwaitPresent(podRef)
	west.AwaitGone(podRef)

	h.Fleet.Delete(podRef)
	h.Fleet.AwaitGone(workInEast("", "Pod", "once"))
	neverDeleted(t, h, "east", "pods")
}

func TestDeletingTheBindingOfAnUnscheduledWorkloadRemovesNothing(t *testing.T) {
	h, east, _ := start(t)
	h.Fleet.Apply(web("") + policy(deployments, to("east")))
	east.AwaitPresent(webRef)
	h.Fleet.Apply(policy(deployments, to("eats")))
	h.Fleet.Await(webBinding, condition("Scheduled", "reason"), "NoClusterFit")

	h.Fleet.Delete(webBinding)
	h.Fleet.Await(webBinding, retainedIn, "east")
	h.Fleet.Apply(policy(deployments, to("east")))
	h.Fleet.Await(webBinding, "{.status.aggregatedStatus[*].applied}"+retainedIn, "true")
	neverDeleted(t, h, "east", "deployments")
}

func TestAFinishedCopyOfARunningJobIsNotEvicted(t *testing.T) {
	h, east, _ := start(t)
	const binding = "resourcebindings/default/batch-job"
	h.RestartControllers("--eviction-settle-time=0s")
	h.Fleet.Apply("{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {parallelism: 2, completions: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}")
	h.Fleet.Apply(web("") + policy("{apiVersion: batch/v1, kind: Job}, "+deployments, "placement: {replicaScheduling: {replicaSchedulingType: Divided}}"))
	h.Fleet.Patch(webRef, "spec: {replicas: 2}")
	east.AwaitPresent("jobs/default/batch")
	east.AwaitPresent(webRef)
	east.PatchStatus("jobs/default/batch", finished)
	h.Fleet.Await(binding, "{.status.aggregatedStatus[0].status.succeeded}", "1")

	h.Fleet.Patch("clusters/east", "spec: {taints: [{key: maintenance, effect: NoExecute}]}")
	h.Fleet.Await(webBinding, "{.spec.clusters[*].name}", "west")
	h.Fleet.Patch("jobs/default/batch", "metadata: {labels: {planned: again}}")
	east.Await("jobs/default/batch", "{.metadata.labels.planned}", "again")
	if got := h.Fleet.Field(binding, "{.spec.clusters[*].name}"); got != "east west" {
		t.Errorf("The Job's shares are in %s", got)
	}
}

func TestAFailedPodIsNotEvictedAndOutlastsItsCluster(t *testing.T) {
	h, east, west := start(t)
	const podRef, binding = "pods/default/once", "resourcebindings/default/once-pod"
	const selectors = "{apiVersion: v1, kind: Pod}, " + deployments
	h.RestartControllers("--eviction-settle-time=0s")
	h.Fleet.Apply(pod("once", "restartPolicy: Never,") + web("") + policy(selectors, "placement: {clusterAffinities: ["+
		"{affinityName: first, clusterNames: [east]}, {affinityName: second, clusterNames: [west]}]}"))
	east.AwaitPresent(podRef)
	east.PatchStatus(podRef, "{phase: Failed}")
	h.Fleet.Await(podRef, "{.status.phase}", "Failed")

	h.Fleet.Patch("clusters/east", "spec: {taints: [{key: maintenance, effect: NoExecute}]}")
	west.AwaitPresent(webRef)
	h.CatchUp()
	h.Fleet.Want(binding, "{.spec.clusters[*].name}", "east")

	h.Fleet.Delete("clusters/east")
	h.Fleet.AwaitGone(workInEast("", "Pod", "once"))
	h.Fleet.Await(binding, "{.spec.clusters}{.status.aggregatedStatus}", "")
	h.CatchUp()
	h.Fleet.Want(podRef, "{.status.phase}", "Failed")
	west.WantAbsent(podRef)
}

func TestAnUnjoinRepeatsNoCompletionOfADividedJob(t *testing.T) {
	h, east, west := start(t)
	const jobRef, jobs, divided = "jobs/default/batch", "{apiVersion: batch/v1, kind: Job}", "replicaScheduling: {replicaSchedulingType: Divided}"
	h.Fleet.Apply(policy(jobs, "placement: {"+divided+"}") +
		"{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {parallelism: 2, completions: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: app}]}}}}")
	east.AwaitPresent(jobRef)
	west.AwaitPresent(jobRef)
	east.PatchStatus(jobRef, finished)
	h.Fleet.Await(jobRef, "{.status.succeeded}", "1")

	north := h.Join(hubtest.Member{Name: "north"})
	h.Fleet.Delete("clusters/east")
	h.Fleet.AwaitGone(workInEast("batch", "Job", "batch"))
	h.Fleet.Apply(policy(jobs, "placement: {clusterAffinity: {clusterNames: [north]}, "+divided+"}"))
	west.AwaitGone(jobRef)
	north.Await(jobRef, "{.spec.parallelism} {.spec.completions}", "1 1")
	north.PatchStatus(jobRef, finished)
	h.Fleet.Await(jobRef, "{.status.succeeded} "+condition("Complete", "status"), "2 True")
}

func TestAHoldForgetsNeitherAnOrphaningDeletionNorThatPodsUseACopy(t *testing.T) {
	h, east, _ := start(t)
	hub := versioned.NewForConfigOrDie(h.Fleet.Config)
	h.Fleet.Apply(configMap("settings") + web(uses("settings")) + policy(deployments, to("east")))
	east.AwaitPresent(webRef)
	east.Create(pod("running", uses("settings")))
	if err := errors.Join(review.Hold(t.Context(), hub), h.Fleet.TryDelete(webRef, metav1.DeletePropagationOrphan)); err != nil {
		t.Fatal(err)
	}
	h.Fleet.Await("resourcebindings/default/settings-configmap", retainedIn, "east")

	h.Eventually("the hold is released", func() bool {
		r, err := review.Read(t.Context(), hub)
		return err == nil && len(r.Silent) == 0 && r.Release(t.Context(), hub, false) == nil
	})
	if deletion := h.AwaitWrite(hubtest.Match{Target: "east", Verb: "delete", Resource: "deployments"}); !strings.Contains(deletion.Body, "Orphan") {
		t.Errorf("The copy was deleted with %s", deletion.Body)
	}
	east.AwaitGone(webRef)
	neverDeleted(t, h, "east", "configmaps")
}
