package interpreter

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	failedPhase   = regexp.MustCompile(`^(failed|failure|error|unableto)|(failed|failure|error|errored)$|unrecoverable|cannotproceed|^(failing|degraded|unhealthy|invalid|stalled|broken|crashed|crashloopbackoff|errimagepull|imagepullbackoff|red)$`)
	negatedPhase  = regexp.MustCompile(`^(no|not|without)(fail|error)`)
	pendingPhase  = regexp.MustCompile(`^(new|pending|queued|waiting|creating|initiali[sz]ing|provisioning|starting|deploying|installing|progressing|reconciling|updating|upgrading|applyingchanges|migratingdata|restarting|missing|notready|unready|unavailable|terminating|deleting)$`)
	finishedPhase = regexp.MustCompile(`^(succeeded|successful|completed?|finished)$`)
	idlePhase     = regexp.MustCompile(`^(suspended|paused|stopped|hibernat(ed|ing))$`)
	runningPhase  = regexp.MustCompile(`^(running|inprogress)$`)

	// badCondition matches the types that report trouble by being True, unless they are negated, as in NoError.
	badCondition     = regexp.MustCompile(`^Failed|(Failed|Failure|Error|Errored|Degraded)$|^(Stalled|Unhealthy|Invalid|InvalidSpec)$`)
	negatedCondition = regexp.MustCompile(`^Not?[A-Z]`)
	failureReason    = regexp.MustCompile(`(?i)fail|error|exception`)
	// waitingReason matches the reasons for which a run that has no outcome yet is not running either.
	waitingReason = regexp.MustCompile(`Pending$|^Exceeded|Failed$`)

	// goodConditions report trouble by not being True.
	goodConditions     = []string{typeReady, "Available", "Healthy", "Synced", "Reconciled", "Established", "Accepted", "Programmed"}
	finishedConditions = []string{"Succeeded", "Complete", "Completed"}
	idleConditions     = []string{"Suspended", "ReconciliationPaused", "cnpg.io/hibernation"}
)

// counting says where a kind keeps its counts, as far as that is known.
type counting struct {
	// wanted is the path of the replicas that a copy asks for, or nil for spec.replicas.
	wanted []string
	// omitsZero says that the kind counts its ready replicas, so that a status without the count means none.
	omitsZero bool
}

// conventional is a copy of a kind of which nothing is known but Kubernetes' conventions.
type conventional struct {
	counting
	live       *unstructured.Unstructured
	status     map[string]any
	conditions Conditions
	phases     []phase
}

// generalHealth finds a copy healthy unless its status plainly says otherwise.
func generalHealth(live *unstructured.Unstructured, counts counting) Verdict {
	switch {
	case live.GetDeletionTimestamp() != nil:
		return BeingDeleted()
	case Lags(live):
		return unseen
	}
	status := mapAt(live.Object, "status")
	c := conventional{counts, live, status, ConditionsIn(status), phasesIn(status)}
	for _, check := range []func() Verdict{c.current, c.notFailed, c.valid, c.conditionsMet, c.notPending, c.enoughReplicas} {
		if verdict := check(); !verdict.Healthy {
			return verdict
		}
	}
	return Healthy
}

func (c conventional) inPhase(words *regexp.Regexp) bool {
	return slices.ContainsFunc(c.phases, func(p phase) bool { return p.is(words) })
}

func (c conventional) finished() bool {
	return c.conditions.anyTrue(finishedConditions...) || c.inPhase(finishedPhase)
}

// idle reports whether the copy is meant to run nothing now.
func (c conventional) idle() bool {
	spec := mapAt(c.live.Object, "spec")
	wanted, counted := c.specReplicas()
	synced, _ := c.conditions.Find("Synced")
	return spec["suspend"] == true || spec["suspended"] == true || counted && wanted == 0 ||
		c.conditions.anyTrue(idleConditions...) || synced.Reason == "ReconcilePaused" || c.inPhase(idlePhase)
}

// current goes by the conditions that decide health, or else by all. It takes the newest, since operators leave old ones behind.
func (c conventional) current() Verdict {
	var newest, newestGood int64
	for _, condition := range c.conditions {
		newest = max(newest, condition.ObservedGeneration)
		if slices.Contains(goodConditions, condition.Type) {
			newestGood = max(newestGood, condition.ObservedGeneration)
		}
	}
	if observed := cmp.Or(newestGood, newest); observed > 0 && observed < c.live.GetGeneration() && !c.finished() && !c.idle() {
		return unseen
	}
	return Healthy
}

func (c conventional) notFailed() Verdict {
	for i, condition := range c.conditions {
		// Some operators give a condition no status, and list it only while it holds.
		condition.Status = cmp.Or(condition.Status, metav1.ConditionTrue)
		bad := condition.Status == metav1.ConditionTrue && badCondition.MatchString(condition.Type) && !negatedCondition.MatchString(condition.Type)
		if condition.Status == metav1.ConditionFalse {
			// Succeeded is False after a failure, but some operators also keep it so during the run.
			ended := condition.Type == "Succeeded" && !c.conditions.anyTrue("Running") && !c.inPhase(runningPhase) && !c.inPhase(pendingPhase) && !c.idle()
			bad = ended || condition.Type == "Progressing" && condition.Reason == "ProgressDeadlineExceeded"
		}
		if bad && !c.superseded(i) {
			return Failed("%s", condition)
		}
	}
	for _, p := range c.phases {
		if p.is(failedPhase) && !p.is(negatedPhase) {
			return Failed("%s", c.describe(p))
		}
	}
	return Healthy
}

// valid reads the findings of an analyzer, as Istio lists them.
func (c conventional) valid() Verdict {
	for _, finding := range listAt(c.status, "validationMessages") {
		if strings.EqualFold(textAt(finding, "level"), "error") {
			fields, _ := finding.(map[string]any)
			return Failed("%s", strings.TrimSuffix("status.validationMessages has an error: "+textAt(fields["type"], "code"), ": "))
		}
	}
	return Healthy
}

// superseded reports whether a success has followed the failure that the condition at that position reports. Degraded and
// Stalled describe the present, and can be true of something that is available.
func (c conventional) superseded(position int) bool {
	failure := c.conditions[position]
	if strings.HasSuffix(failure.Type, "Degraded") || failure.Type == typeStalled {
		return false
	}
	for i, other := range c.conditions {
		ofRun := other.Type == "Running" || slices.Contains(finishedConditions, other.Type)
		if other.Status != metav1.ConditionTrue || !ofRun && other.Type != typeReady {
			continue
		}
		// Without times, only a run's conditions are listed in the order in which they came about.
		listedLater := ofRun && i > position && other.LastTransitionTime.IsZero() && !c.inPhase(failedPhase)
		timedLater := !failure.LastTransitionTime.IsZero() && failure.LastTransitionTime.Before(&other.LastTransitionTime)
		if listedLater || timedLater || failure.Predates(other.ObservedGeneration) {
			return true
		}
	}
	return false
}

func (c conventional) conditionsMet() Verdict {
	resting := c.finished() || c.idle()
	for _, condition := range c.conditions {
		unmet := slices.Contains(goodConditions, condition.Type) && condition.Status != metav1.ConditionTrue && condition.Status != "" ||
			condition.Type == "NotReady" && condition.Status == metav1.ConditionTrue ||
			condition.Type == "Succeeded" && condition.Status == metav1.ConditionUnknown && waitingReason.MatchString(condition.Reason)
		if unmet && (!resting || failureReason.MatchString(condition.Reason)) || condition.Type == typeReconciling && condition.Status == metav1.ConditionTrue {
			return Progressing("%s", condition)
		}
	}
	return Healthy
}

func (c conventional) notPending() Verdict {
	if c.finished() || c.idle() {
		return Healthy
	}
	for _, p := range c.phases {
		if p.is(pendingPhase) || strings.HasPrefix(p.field, "health") && strings.EqualFold(p.value, "unknown") {
			return Progressing("%s", c.describe(p))
		}
	}
	if c.status["ready"] == false {
		return Progressing("%s", c.describe(phase{"ready", "false"}))
	}
	return Healthy
}

func (c conventional) describe(p phase) string {
	detail := cmp.Or(textAt(c.status, "message"), textAt(c.status, "error"), textAt(c.status, "reason"))
	return strings.TrimSuffix("status."+p.field+" is "+p.value+": "+detail, ": ")
}

func (c conventional) specReplicas() (int64, bool) {
	path := c.wanted
	if path == nil {
		path = []string{"spec", "replicas"}
	}
	count, found, _ := unstructured.NestedInt64(c.live.Object, path...)
	return count, found
}

func (c conventional) enoughReplicas() Verdict {
	if len(c.status) == 0 || c.finished() || c.idle() {
		return Healthy
	}
	count := func(name string) int64 {
		n, _ := c.status[name].(int64)
		return n
	}
	instances, _ := mapAt(c.live.Object, "spec")["instances"].(int64)
	if ready, found := c.status["readyInstances"].(int64); found && ready < cmp.Or(instances, count("instances")) {
		return Progressing("%d of %d instances are ready", ready, cmp.Or(instances, count("instances")))
	}
	asked, _ := c.specReplicas()
	wanted := cmp.Or(count("desiredReplicas"), count("desiredNumberScheduled"), asked, count("replicas"))
	counted := false
	for _, field := range []struct{ name, state string }{
		{"readyReplicas", "ready"}, {"numberReady", "ready"}, {"availableReplicas", "available"}, {"numberAvailable", "available"},
	} {
		have, found := c.status[field.name].(int64)
		if found && have < wanted {
			return Progressing("%d of %d replicas are %s", have, wanted, field.state)
		}
		counted = counted || found
	}
	if !counted && wanted > 0 && !c.conditions.anyTrue(goodConditions...) && (c.omitsZero || count("unavailableReplicas") >= wanted) {
		return Progressing("0 of %d replicas are ready", wanted)
	}
	return Healthy
}
