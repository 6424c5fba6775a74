package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/dispatch"
	"github.com/skein-dev/skein/internal/plan/removal"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// UnjoinOptions say how a cluster leaves.
type UnjoinOptions struct {
	// Member reaches the cluster as its administrator. If it is nil, the stored credential is used.
	Member *rest.Config
	// KeepWorkloads leaves in the cluster what Skein placed there.
	KeepWorkloads bool
	// Waiting, if it is set, is called with each new reason for which the controller delays the unjoin.
	Waiting func(why string)
}

// A Departure is the outcome of Unjoin.
type Departure struct {
	WasJoined bool
	// Stayed has a sentence for each thing that stays in the member: data, and what could not be removed.
	Stayed []string
}

// Unjoin deletes the Cluster, waits for the controller to clear the member, and removes what Join made.
// It finishes whatever an earlier run, or a plain deletion of the Cluster, left undone.
func (f *Fleet) Unjoin(ctx context.Context, name string, options UnjoinOptions) (Departure, error) {
	cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		cluster = nil
	} else if err != nil {
		return Departure{}, err
	}
	account, unreachable := f.reachToUnjoin(ctx, cluster, options.Member)
	if account != nil {
		if err := f.confirm(ctx, account, name, cluster); err != nil {
			if options.Member != nil {
				return Departure{}, err
			}
			account, unreachable = nil, err // another cluster has taken over the address; that must not block the unjoin
		}
	}

	departure := Departure{WasJoined: cluster != nil}
	if cluster != nil {
		departure.Stayed = f.dataIn(ctx, name)
		if err := f.deleteCluster(ctx, cluster, options); err != nil {
			return Departure{}, err
		}
		departure.Stayed = append(departure.Stayed, f.leftBehind(ctx, cluster)...)
	}
	if account != nil {
		var namespace string
		if namespace, unreachable = account.revoke(ctx); namespace != "" {
			departure.Stayed = append(departure.Stayed, namespace)
		}
	}
	hadCredential, err := f.deleteCredentials(ctx, name)
	pulled := cluster != nil && cluster.Spec.SyncMode == clusterv1alpha1.Pull
	if pulled {
		err = errors.Join(err, f.forgetAgent(ctx, name))
	}
	switch {
	case unreachable != nil && pulled:
		departure.Stayed = append(departure.Stayed, fmt.Sprintf(
			"the agent stayed in the member, and has no rights in the fleet; remove it with `skein unregister %s --cluster-kubeconfig FILE`, "+
				"or there with `kubectl delete clusterrolebinding %s`", name, AccountName(f.uid)))
	case unreachable != nil && (hadCredential || options.Member != nil):
		departure.Stayed = append(departure.Stayed, fmt.Sprintf(
			"ServiceAccount %s and its ClusterRoleBinding stayed (%v); remove them with `skein unjoin %s --cluster-kubeconfig FILE`",
			AccountName(f.uid), unreachable, name))
	}
	return departure, err
}

// reachToUnjoin connects to the member with the given configuration or, if that is nil, with the stored credential.
func (f *Fleet) reachToUnjoin(ctx context.Context, cluster *clusterv1alpha1.Cluster, given *rest.Config) (*account, error) {
	if given != nil {
		return f.reach(ctx, given)
	}
	if cluster == nil || cluster.Spec.SecretRef == nil {
		return nil, errors.New("no Cluster says how to reach the member")
	}
	ref := cluster.Spec.SecretRef
	credential, err := f.host.CoreV1().Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	address, err := memberconfig.AddressOf(cluster, credential)
	if err != nil {
		return nil, err
	}
	config, err := address.Config()
	if err != nil {
		return nil, err
	}
	return f.reach(ctx, config)
}

// confirm checks that account is in the named cluster, so that a kubeconfig given by mistake does not cut off another member.
func (f *Fleet) confirm(ctx context.Context, account *account, name string, cluster *clusterv1alpha1.Cluster) error {
	other, err := f.nameOf(ctx, account.clusterID)
	switch {
	case err != nil:
		return err
	case other != "" && other != name:
		return fmt.Errorf("the cluster at %s is %q, not %q", account.server, other, name)
	case cluster != nil && cluster.Spec.ID != "" && cluster.Spec.ID != account.clusterID:
		return fmt.Errorf("the cluster at %s is not %q", account.server, name)
	}
	return nil
}

func (f *Fleet) deleteCluster(ctx context.Context, cluster *clusterv1alpha1.Cluster, options UnjoinOptions) error {
	if options.KeepWorkloads {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"true"}}}`, cluster.UID, fleetv1alpha1.KeepWorkloadsAnnotation)
		if _, err := f.clusters.Patch(ctx, cluster.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}); err != nil {
			return err
		}
	}
	err := f.clusters.Delete(ctx, cluster.Name, *metav1.NewPreconditionDeleteOptions(string(cluster.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	var obstacle string
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		current, err := f.clusters.Get(ctx, cluster.Name, metav1.GetOptions{})
		if err != nil {
			return apierrors.IsNotFound(err), nil
		}
		why := clustermeta.WhyNotClearing(current)
		if why != "" && why != obstacle && options.Waiting != nil && !options.KeepWorkloads {
			options.Waiting(why)
		}
		obstacle = why
		return current.UID != cluster.UID, nil
	})
	if err != nil && obstacle != "" {
		return fmt.Errorf("cluster %q waits to leave, so run this command again once that is over: %s", cluster.Name, obstacle)
	}
	if err != nil {
		return fmt.Errorf("cluster %q is still being cleared: check that Skein's controller runs, then run `skein unjoin %[1]s` again", cluster.Name)
	}
	return nil
}

// dataIn names the data that an unjoin leaves in a cluster.
func (f *Fleet) dataIn(ctx context.Context, cluster string) (sentences []string) {
	works, err := f.works.Works(clusterv1alpha1.ExecutionNamespace(cluster)).List(ctx, metav1.ListOptions{})
	if err != nil {
		return []string{fmt.Sprintf("volume claims and other data stay in the member, and cannot be listed: %v", err)}
	}
	for _, work := range works.Items {
		origin, templated := workmeta.OriginOf(&work)
		if !templated || work.DeletionTimestamp != nil || !workmeta.HasCopy(&work) {
			continue
		}
		decision := dispatch.Decide(&work, origin.Key.GroupKind(), dispatch.Context{Cause: removal.ClusterLeaving})
		switch {
		case decision.Action == removal.Release:
			sentences = append(sentences, origin.Key.Title()+" "+decision.String())
		case origin.Key.GroupKind() == removal.StatefulSetKind:
			sentences = append(sentences, "the volume claims of "+origin.Key.Title()+" stay in the member")
		}
	}
	slices.Sort(sentences)
	return sentences
}

// leftBehind returns what the controller reported that it could not remove.
func (f *Fleet) leftBehind(ctx context.Context, cluster *clusterv1alpha1.Cluster) []string {
	selector := fields.Set{"involvedObject.uid": string(cluster.UID), "reason": "LeftBehind"}
	events, err := f.events.List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		return []string{fmt.Sprintf("cannot tell whether any workload stayed: %v", err)}
	}
	var reports []string
	for _, event := range events.Items {
		reports = append(reports, event.Message)
	}
	return reports
}

// deleteCredentials deletes the Secrets that Join has stored for a name, apart from except.
func (f *Fleet) deleteCredentials(ctx context.Context, name string, except ...string) (found bool, err error) {
	secrets := f.host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace)
	stored, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: labels.Set{credentialLabel: name}.String()})
	if err != nil {
		return false, fmt.Errorf("finding the member's credential: %w", err)
	}
	for _, secret := range stored.Items {
		if slices.Contains(except, secret.Name) {
			continue
		}
		if err := secrets.Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID))); err != nil && !apierrors.IsNotFound(err) {
			return true, fmt.Errorf("deleting the member's credential: %w", err)
		}
	}
	return len(stored.Items) > 0, nil
}
