package execution

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/podtrouble"
	workvalidation "github.com/skein-dev/skein/internal/validation/work"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// maxHealthMessage is short, because a binding has one such message for each of its clusters.
const maxHealthMessage = 500

// inCluster names a Work, or a namespace, of one member.
type inCluster struct{ cluster, name string }

// queueForPods queues the Works whose health depends on the pods of a namespace. The delay gathers the changes of many pods.
func (r *Reconciler) queueForPods(cluster, namespace string) {
	for _, work := range r.podInterests.In(inCluster{cluster, namespace}) {
		r.For(cluster).AddAfter(settleTime, work.name)
	}
}

// reflectInto records a copy's status and health.
func (p *pass) reflectInto(ctx context.Context, status *workv1alpha1.ManifestStatus, kind interpreter.Kind, live *unstructured.Unstructured) (err error) {
	if status.Status, err = kind.Reflect(ctx, live); err != nil {
		return err
	}
	if errs := workvalidation.ValidateReport(field.NewPath("status"), status.Status); errs != nil {
		status.Status = nil // Otherwise the server would refuse the Work's whole status.
		return errs.ToAggregate()
	}
	verdict, err := p.judge(ctx, kind, live)
	if err != nil {
		return err
	}
	status.Generation = live.GetGeneration()
	setHealth(status, verdict)
	return nil
}

func (p *pass) judge(ctx context.Context, kind interpreter.Kind, live *unstructured.Unstructured) (interpreter.Verdict, error) {
	// A finished Job that its member is removing keeps its outcome.
	if live.GetDeletionTimestamp() != nil && (!interpreter.RunsOnce(live) || !interpreter.HasEnded(live)) {
		message := "it is Terminating in the member, and is created again once it has gone"
		if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
			message += ": it waits for the finalizers " + strings.Join(finalizers, ", ")
		}
		return interpreter.Verdict{Reason: workv1alpha2.HealthReasonTerminating, Message: message}, nil
	}
	verdict, err := kind.Health(ctx, live)
	if err != nil || !podtrouble.Matter(live, verdict) {
		return verdict, err
	}
	p.podNamespaces = append(p.podNamespaces, inCluster{p.cluster.Name, live.GetNamespace()})
	p.podInterests.Set(inCluster{p.cluster.Name, p.work.Name}, p.podNamespaces...)
	return podtrouble.Explain(live, verdict, p.member.TroubledPods(live.GetNamespace())), nil
}

func setHealth(status *workv1alpha1.ManifestStatus, v interpreter.Verdict) {
	status.Health, status.HealthReason, status.HealthMessage = workv1alpha2.ResourceUnhealthy, v.Reason, fmt.Sprintf("%.*s", maxHealthMessage, v.Message)
	if v.Healthy {
		status.Health = workv1alpha2.ResourceHealthy
	}
}

// judgeOutcome sets the health of a finished copy that has gone from its last reported status.
func (p *pass) judgeOutcome(ctx context.Context, kind schema.GroupVersionKind, status *workv1alpha1.ManifestStatus) error {
	var reported map[string]any
	if !interpreter.Ended(kind.GroupKind(), status.Status) || json.Unmarshal(status.Status.Raw, &reported) != nil {
		return nil // A customization reports something else.
	}
	verdict, err := interpreter.NewRegistry().For(kind).Health(ctx, &unstructured.Unstructured{Object: map[string]any{"status": reported}})
	if err == nil && !verdict.Healthy {
		setHealth(status, verdict)
	}
	return err
}
