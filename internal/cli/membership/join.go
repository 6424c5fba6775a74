package membership

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// JoinOptions say how a cluster joins.
type JoinOptions struct {
	Traits Traits
	// Namespace is for the account in the member. If it is empty, that is where it has been so far, or else
	// clustermeta.AccountNamespace.
	Namespace string
	// Endpoint, if it is set, is where the hub reaches the member, in place of the kubeconfig's server.
	Endpoint string
	// Replace lets the member take the place of another that has its name and is not ready, even if that had another address.
	Replace bool
	// Timeout is how long to wait for the hub to connect and find the cluster ready. If it is zero, Join does not wait.
	Timeout time.Duration
}

// A joining is the input of one call of Join.
type joining struct {
	name, id, namespace string
	traits              Traits
	route               route
	// forHubOnly is true of an address that this machine need not reach.
	forHubOnly bool
	replace    bool
}

// credentialName includes the ID, so that two clusters racing for one name cannot overwrite each other's token.
func (j joining) credentialName() string { return "cluster-" + j.name + "-" + j.id }

func (j joining) impersonatorName() string { return j.credentialName() + "-impersonator" }

// Join makes an account for the fleet in the member, stores its tokens, and creates or updates the Cluster. If the address and the
// token do not work, from here or from the hub, it takes all that back.
func (f *Fleet) Join(ctx context.Context, name string, member *rest.Config, options JoinOptions) error {
	route, err := routeOf(member)
	if err != nil {
		return err
	}
	account, err := f.reach(ctx, member)
	if err != nil {
		return err
	}
	route.endpoint = cmp.Or(options.Endpoint, route.endpoint)
	j := joining{name: name, id: account.clusterID, traits: options.Traits, route: route, forHubOnly: options.Endpoint != "", replace: options.Replace}
	before, after, err := f.rehearse(ctx, j, account)
	if err != nil {
		return err
	}
	isNew, err := f.settle(ctx, account, options.Namespace, before)
	if err != nil {
		return err
	}
	j.namespace = account.namespace

	var done journal
	if isNew {
		done.add(removeAccount(account))
	}
	stored, err := f.enrol(ctx, j, account, after, &done)
	if err != nil {
		return done.undo(ctx, name, err)
	}
	if options.Timeout == 0 {
		return f.forgetFormer(ctx, j, before)
	}

	waiting, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	if before != nil && j.forHubOnly {
		if err := f.forgetVerdict(waiting, name); err != nil {
			return fmt.Errorf("cluster %q is joined, but the hub could not be asked to try its credential: %w", name, err)
		}
	}
	refusal, err := f.awaitVerdict(waiting, stored)
	switch {
	case refusal != nil && before == nil:
		done.add(func(ctx context.Context) error {
			return f.deleteCluster(ctx, stored, UnjoinOptions{KeepWorkloads: true})
		})
	case refusal != nil && (j.replaces(before) || j.moves(before) || j.forHubOnly):
		done.add(func(ctx context.Context) error { return f.putBack(ctx, j, before) })
	case refusal != nil: // The hub had this address before, and the repaired credential has worked from here.
		return fmt.Errorf("cluster %q stays joined, but %w", name, refusal)
	case err != nil:
		return err
	default:
		return errors.Join(f.forgetFormer(ctx, j, before), f.AwaitReady(waiting, name))
	}
	return done.undo(ctx, name, refusal)
}

// rehearse makes the hub's writes as dry runs, so that a refusal comes before the member is changed. It returns the Cluster as it
// is, or nil, and as it will be.
func (f *Fleet) rehearse(ctx context.Context, j joining, member *account) (before, after *clusterv1alpha1.Cluster, err error) {
	if other, err := f.nameOf(ctx, j.id); err != nil {
		return nil, nil, err
	} else if other != "" && other != j.name {
		return nil, nil, fmt.Errorf("the cluster at %s is already joined as %q: use that name, or `skein unjoin %[2]s` first", member.server, other)
	}
	dryRun := []string{metav1.DryRunAll}
	after, err = f.writeCluster(ctx, j.name, func(cluster *clusterv1alpha1.Cluster) error {
		if before = nil; cluster.UID != "" {
			before = cluster.DeepCopy()
		}
		return j.edit(cluster)
	}, dryRun)
	if err != nil {
		return nil, nil, err
	}
	if j.replaces(before) {
		if id, err := identify(ctx, before, f.credentialOf(ctx, before)); err == nil && id == before.Spec.ID {
			return nil, nil, fmt.Errorf("the name %q is taken by another cluster, which still answers at %s: choose another name, or `skein unjoin %[1]s` first", j.name, before.Spec.APIEndpoint)
		}
	}
	_, err = f.writeCredential(ctx, j, j.credentialName(), nil, dryRun)
	return before, after, err
}

// settle chooses the account's namespace, and reports whether the account is yet to be made. One that exists stays where it is.
func (f *Fleet) settle(ctx context.Context, member *account, wanted string, cluster *clusterv1alpha1.Cluster) (isNew bool, err error) {
	home, err := member.home(ctx)
	switch {
	case err != nil:
		return false, err
	case home != "" && wanted != "" && wanted != home:
		return false, fmt.Errorf("--cluster-namespace: the member has its account in %s: to move it, run `kubectl delete clusterrolebinding %s --cascade=foreground` there, and join again", home, member.name)
	case home != "":
		member.namespace = home
		return false, nil
	}
	if former := memberconfig.NamespaceOf(f.credentialOf(ctx, cluster)); former != metav1.NamespaceSystem {
		wanted = cmp.Or(wanted, former)
	}
	member.namespace = cmp.Or(wanted, clustermeta.AccountNamespace)
	return true, cmp.Or(f.checkUnused(ctx, member.namespace), member.checkPrivate(ctx, member.namespace))
}

// enrol makes the account, tries its token with the Cluster that is wanted, and only then writes to the hub.
func (f *Fleet) enrol(ctx context.Context, j joining, member *account, wanted *clusterv1alpha1.Cluster, done *journal) (*clusterv1alpha1.Cluster, error) {
	namespace, err := member.makeNamespace(ctx)
	if err != nil {
		return nil, err
	}
	own, err := member.grant(ctx, namespace, member.name)
	if err != nil {
		return nil, err
	}
	// The kubeconfig's authority may be that of a proxy. But if it has none, adding one would put an end to trusting the public ones.
	if j.forHubOnly && !bytes.Contains(j.route.caBundle, own.CA) {
		if _, err := identify(ctx, wanted, &corev1.Secret{Data: j.credential(own.Token)}); isUnanswered(err) {
			j.route.caBundle = slices.Concat(j.route.caBundle, []byte("\n"), own.CA)
		}
	}
	if err := j.try(ctx, wanted, &corev1.Secret{Data: j.credential(own.Token)}); err != nil {
		return nil, err
	}
	impersonator, err := member.grant(ctx, namespace, member.impersonator)
	if err != nil {
		return nil, err
	}
	for name, token := range map[string][]byte{j.credentialName(): own.Token, j.impersonatorName(): impersonator.Token} {
		before, err := f.host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			before = nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the member's credential: %w", err)
		}
		written, err := f.writeCredential(ctx, j, name, token, nil)
		if err != nil {
			return nil, err
		}
		done.add(f.putBackSecret(written, before))
	}
	return f.writeCluster(ctx, j.name, j.edit, nil)
}

// writeCluster creates or updates the named Cluster, as edit leaves it.
func (f *Fleet) writeCluster(ctx context.Context, name string, edit func(*clusterv1alpha1.Cluster) error, dryRun []string) (written *clusterv1alpha1.Cluster, err error) {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultBackoff, raced, func() error {
		cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			cluster = &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
			if err := edit(cluster); err != nil {
				return err
			}
			written, err = f.clusters.Create(ctx, cluster, metav1.CreateOptions{FieldManager: fieldManager, DryRun: dryRun})
			return err
		} else if err != nil {
			return err
		}
		if err := edit(cluster); err != nil {
			return err
		}
		written, err = f.clusters.Update(ctx, cluster, metav1.UpdateOptions{FieldManager: fieldManager, DryRun: dryRun})
		return err
	})
	return written, err
}

func (j joining) edit(cluster *clusterv1alpha1.Cluster) error {
	if stored := cluster.UID != ""; stored {
		if err := j.mayUpdate(cluster); err != nil {
			return err
		}
	}
	j.applyTo(cluster)
	return nil
}

// replaces reports whether a Cluster, which may be nil, is that of another member.
func (j joining) replaces(cluster *clusterv1alpha1.Cluster) bool {
	return cluster != nil && cluster.Spec.ID != "" && cluster.Spec.ID != j.id
}

// moves reports whether a Cluster says that its member is reached in another way.
func (j joining) moves(cluster *clusterv1alpha1.Cluster) bool {
	spec := cluster.Spec
	return spec.APIEndpoint != j.route.endpoint || spec.ProxyURL != j.route.proxyURL || ptr.Deref(spec.InsecureSkipTLSVerification, false) != j.route.insecure
}

// mayUpdate lets a member take another's name only if that one is not ready. An outage looks the same as a cluster that is gone, so
// unless this one is at the other's address, the user must also ask for it.
func (j joining) mayUpdate(cluster *clusterv1alpha1.Cluster) error {
	spec := cluster.Spec
	// A Cluster written by hand may have no ID.
	same := spec.ID == j.id || spec.ID == "" && spec.APIEndpoint == j.route.endpoint
	switch {
	case cluster.DeletionTimestamp != nil:
		return fmt.Errorf("cluster %q is being unjoined: wait for that with `skein unjoin %[1]s`", j.name)
	case !same && clustermeta.IsReady(cluster):
		return fmt.Errorf("the name %q is taken by another cluster, which is ready: choose another name, `skein unjoin %[1]s` first or, if it was just rebuilt, wait until it is not ready", j.name)
	case spec.SyncMode != clusterv1alpha1.Push:
		return fmt.Errorf("cluster %q is joined in %s mode: `skein unjoin %[1]s` first", j.name, spec.SyncMode)
	case !same && !j.replace && (j.moves(cluster) || !clustermeta.Down(cluster)):
		return fmt.Errorf("the name %q is taken by another cluster, at %s, which is not ready: if this one was built in its place, add --replace", j.name, spec.APIEndpoint)
	}
	return nil
}

func (j joining) applyTo(cluster *clusterv1alpha1.Cluster) {
	clustermeta.SetID(cluster, j.id)
	spec := &cluster.Spec
	spec.SyncMode = clusterv1alpha1.Push
	spec.APIEndpoint, spec.ProxyURL, spec.InsecureSkipTLSVerification = j.route.endpoint, j.route.proxyURL, nil
	if j.route.insecure {
		spec.InsecureSkipTLSVerification = new(true)
	}
	spec.SecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: j.credentialName()}
	spec.ImpersonatorSecretRef = &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: j.impersonatorName()}
	j.traits.applyTo(cluster)
}
