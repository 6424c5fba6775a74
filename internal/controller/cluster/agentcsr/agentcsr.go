// Package agentcsr approves or denies the certificate requests of agents, and registers the cluster of an agent that comes with a
// bootstrap token. On the host it reads tokens and writes approvals. In the fleet it writes Clusters. The host's own controllers
// sign the requests, and delete them.
package agentcsr

import (
	"context"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/controller/runtime/hubcache"
	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/agent"
)

// Reconciler is the controller `agentcsrapproving`.
type Reconciler struct {
	queue    *loop.Loop[string]
	requests *informer.Informer[*request]
	hub      *hubcache.Hub
	host     kubernetes.Interface
	clock    clock.PassiveClock
}

// New returns a reconciler. It has one worker, so that two registrations of one cluster cannot race.
func New(h *hubcache.Hub, host kubernetes.Interface, clock clock.PassiveClock) *Reconciler {
	r := &Reconciler{hub: h, host: host, clock: clock}
	r.queue = loop.New("agentcsrapproving", 1, r.reconcile)
	forClients := metav1.ListOptions{FieldSelector: "spec.signerName=" + certificatesv1.KubeAPIServerClientSignerName}
	r.requests = informer.New[*request](informer.From(host.CertificatesV1().CertificateSigningRequests(), &request{}, forClients))
	r.requests.Subscribe(func(c informer.Change[*request]) { r.queue.AddWithPriority(c.Priority(), c.Latest().Name) })
	return r
}

// Run decides requests until ctx ends.
func (r *Reconciler) Run(ctx context.Context) error {
	go r.requests.Run(ctx)
	return r.queue.Run(ctx)
}

func (r *Reconciler) reconcile(ctx context.Context, name string) error {
	csr := r.requests.Get("", name)
	if csr == nil || len(csr.Status.Conditions) > 0 || !concernsSkein(csr) {
		return nil
	}
	refusal, err := r.decide(ctx, csr)
	if err != nil {
		return err
	}
	verdict := certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "SkeinApproved", Message: "The requester may speak for this cluster",
	}
	if refusal != nil {
		verdict.Type, verdict.Reason, verdict.Message = certificatesv1.CertificateDenied, "SkeinDenied", refusal.Error()
	}
	csr = csr.DeepCopy()
	csr.Status.Conditions = append(csr.Status.Conditions, verdict)
	_, err = r.host.CertificatesV1().CertificateSigningRequests().UpdateApproval(ctx, name, csr, metav1.UpdateOptions{})
	return client.IgnoreNotFound(err)
}

// decide returns why a request is to be denied, if it is. err means that there is no verdict yet.
func (r *Reconciler) decide(ctx context.Context, csr *request) (refusal, err error) {
	claim, refusal := wellFormed(csr)
	if refusal != nil {
		return refusal, nil
	}
	id, ok := tokenOf(csr)
	if !ok {
		return claim.mayRenew(csr, r.hub.Cluster(claim.cluster)), nil
	}
	secret, err := r.host.CoreV1().Secrets(metav1.NamespaceSystem).Get(ctx, bootstraputil.BootstrapTokenSecretName(id), metav1.GetOptions{})
	// The right to read a token is made, and deleted, together with it.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the token %s is gone, or Skein may not read it: ask for another from `skein token create`", id), nil
	} else if err != nil {
		return nil, err
	}
	token, refusal := agent.ReadToken(secret)
	if refusal != nil {
		return refusal, nil
	}
	cluster, refusal := claim.register(csr, token, r.hub.Cluster(claim.cluster), r.clock.Now())
	if refusal != nil {
		return refusal, nil
	}

	store := r.hub.Clusters.Update
	if cluster.ResourceVersion == "" {
		store = r.hub.Clusters.Create
	}
	if err = store(ctx, cluster); apierrors.IsInvalid(err) { // as when the member has joined under another name
		return err, nil
	}
	return nil, err
}
