package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/servingcert"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

var certificateSecret = cache.NewObjectName(fleetv1alpha1.SystemNamespace, servingcert.SecretName)

// follow runs work with a Secret, or with nil while there is none. Whenever the Secret changes, it cancels work and runs it
// again.
func follow(ctx context.Context, cluster corev1client.SecretsGetter, name cache.ObjectName, work func(context.Context, *corev1.Secret)) {
	changed := make(chan struct{}, 1)
	secrets := informer.New[*corev1.Secret](informer.From(cluster.Secrets(name.Namespace), &corev1.Secret{}, informer.Named(name.Name)))
	secrets.Subscribe(func(c informer.Change[*corev1.Secret]) {
		if !c.Replay && (len(c.Versions()) == 1 || c.Old.ResourceVersion != c.New.ResourceVersion) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})
	go secrets.Run(ctx)

	for secrets.AwaitSync(ctx) == nil && ctx.Err() == nil {
		session, end := context.WithCancelCause(ctx)
		go func() {
			defer end(fmt.Errorf("the Secret %s has changed", name))
			select {
			case <-changed:
			case <-session.Done():
			}
		}()
		work(session, secrets.Get(name.Namespace, name.Name))
	}
}

// workTrusting is like work, but verifies Skein's API server with the CA certificates that the server keeps in a Secret on the
// host.
func (p *process) workTrusting(ctx context.Context, term *sharding.Term, host corev1client.SecretsGetter) {
	p.starting.Store(true)
	defer p.starting.Store(false)
	follow(ctx, host, certificateSecret, func(ctx context.Context, secret *corev1.Secret) {
		if secret == nil {
			p.starting.Store(true)
			klog.FromContext(ctx).Info("Waiting for the API server to make its certificate; if it has one of yours, give --server-ca-file", "secret", certificateSecret)
			<-ctx.Done()
			return
		}
		p.config.Fleet = trusting(p.config.Fleet, secret)
		p.work(ctx, term)
	})
}

// keepTrusting is to keep what workTrusting is to work.
func (c *contact) keepTrusting(ctx context.Context, fleet *rest.Config, host corev1client.SecretsGetter, throughHost ping) {
	follow(ctx, host, certificateSecret, func(ctx context.Context, secret *corev1.Secret) {
		own := func(context.Context) error {
			return fmt.Errorf("there is no Secret %s to verify it with; if it has a certificate of yours, give --server-ca-file", certificateSecret)
		}
		if secret != nil {
			own = pingBy(trusting(fleet, secret))
		}
		c.keep(ctx, own, throughHost)
	})
}

func trusting(fleet *rest.Config, secret *corev1.Secret) *rest.Config {
	fleet = rest.CopyConfig(fleet)
	fleet.ServerName, fleet.CAData = servingcert.Host, secret.Data[servingcert.AuthoritiesKey]
	return fleet
}
