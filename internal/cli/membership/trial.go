package membership

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/kube/memberconfig"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// This file tries an address and a credential: first from this machine, and then from the hub.

// verdictTime is how long the hub must go on failing. Its first probe may come before it has seen the new credential. It is well
// within the time after which a member that was ready is no longer so.
const verdictTime = 10 * time.Second

const otherRoutes = "give the address of the member's own API server, as the hub reaches it, with --cluster-api-endpoint, or use Pull mode, with `skein token create`"

// identify connects as the hub would, and returns the ID of the cluster that answers.
func identify(ctx context.Context, cluster *clusterv1alpha1.Cluster, credential *corev1.Secret) (string, error) {
	address, err := memberconfig.AddressOf(cluster, credential)
	if err != nil {
		return "", err
	}
	config, err := address.Config()
	if err != nil {
		return "", err
	}
	config.Timeout = requestTimeout
	member, err := kubernetes.NewForConfig(config)
	if err != nil {
		return "", err
	}
	system, err := member.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return string(system.UID), nil
}

// try uses the Cluster and the credential that are about to be stored.
func (j joining) try(ctx context.Context, cluster *clusterv1alpha1.Cluster, credential *corev1.Secret) error {
	refused := func(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }
	var id string
	// Another replica of the member's API server may not have seen the account yet.
	err := retry.OnError(wait.Backoff{Duration: pollInterval, Factor: 2, Steps: 5}, refused, func() (err error) {
		id, err = identify(ctx, cluster, credential)
		return err
	})
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case refused(err):
		return fmt.Errorf("%s does not accept the token of the member's own ServiceAccount, as a proxy such as Rancher's does not: %s", j.route.endpoint, otherRoutes)
	case isUnanswered(err) && !untrusted && j.forHubOnly:
		return nil
	case err != nil:
		return fmt.Errorf("%s cannot be used with the token of the member's own ServiceAccount (%w): %s", j.route.endpoint, hubconfig.Cause(err), otherRoutes)
	case id != j.id:
		return fmt.Errorf("another cluster than the kubeconfig's answers at %s: %s", j.route.endpoint, otherRoutes)
	}
	return nil
}

// isUnanswered reports whether a request failed before it got an answer, as for lack of a route or of trust.
func isUnanswered(err error) bool {
	_, unanswered := errors.AsType[*url.Error](err)
	return unanswered
}

// forgetVerdict has the hub try a Cluster again. A new credential leaves the spec as it is, so the old verdict would stand.
func (f *Fleet) forgetVerdict(ctx context.Context, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		cluster, err := f.clusters.Get(ctx, name, metav1.GetOptions{})
		if err == nil && meta.RemoveStatusCondition(&cluster.Status.Conditions, clustermeta.ConditionConnected) {
			_, err = f.clusters.UpdateStatus(ctx, cluster, metav1.UpdateOptions{})
		}
		return err
	})
}

// awaitVerdict waits until the hub has tried a Cluster as it was stored. If the hub cannot use it, refusal says so. Err means that
// the hub had said nothing when ctx ended.
func (f *Fleet) awaitVerdict(ctx context.Context, stored *clusterv1alpha1.Cluster) (refusal, err error) {
	var why string
	var since time.Time
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		cluster, err := f.clusters.Get(ctx, stored.Name, metav1.GetOptions{})
		if err != nil {
			return false, nil
		}
		connected := meta.FindStatusCondition(cluster.Status.Conditions, clustermeta.ConditionConnected)
		switch {
		case connected == nil || connected.ObservedGeneration < stored.Generation:
			return false, nil
		case connected.Status == metav1.ConditionTrue:
			why = ""
			return true, nil
		case why == "":
			since = time.Now()
		}
		why = connected.Message
		return time.Since(since) >= verdictTime, nil
	})
	switch endpoint := stored.Spec.APIEndpoint; {
	case why != "" && isLoopback(endpoint):
		return fmt.Errorf("the hub cannot use %s, which in its pod leads to that pod (%s): %s", endpoint, why, otherRoutes), nil
	case why != "":
		return fmt.Errorf("the hub cannot use %s (%s): let the host's pods reach it, %s", endpoint, why, otherRoutes), nil
	case err != nil:
		return nil, fmt.Errorf("cluster %q is joined but not ready: the hub has not tried %s; is Skein's controller running?", stored.Name, endpoint)
	}
	return nil, nil
}

func isLoopback(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	ip := net.ParseIP(u.Hostname())
	return u.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}
