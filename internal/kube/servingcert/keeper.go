package servingcert

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/kube/informer"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	checkInterval = time.Hour
	retryInterval = time.Second
	syncTimeout   = 30 * time.Second
)

// A Keeper gives a server its certificate, and keeps the Secret and the APIServices current.
// Every replica runs one. They need no leader, because each write is conditional on what was read.
type Keeper struct {
	secrets  corev1client.SecretInterface
	services apiregistrationclient.APIServiceInterface
	clock    clock.Clock

	mu        sync.Mutex
	serving   pair
	listeners []dynamiccertificates.Listener
}

// NewKeeper returns once there is a certificate to serve. It does not need the APIServices to exist or to be available.
func NewKeeper(ctx context.Context, host corev1client.SecretsGetter, services apiregistrationclient.APIServiceInterface, clock clock.Clock) (*Keeper, error) {
	k := &Keeper{secrets: host.Secrets(fleetv1alpha1.SystemNamespace), services: services, clock: clock}
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(retry.DefaultRetry, lostRace, func() error {
		_, err := k.renew(ctx, nil)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot keep a certificate in the Secret %s/%s on the host, run `skein init` or give --tls-cert-file: %w",
			fleetv1alpha1.SystemNamespace, SecretName, err)
	}
	return k, nil
}

// Keep works until ctx ends.
func (k *Keeper) Keep(ctx context.Context) {
	changed := make(chan struct{}, 1)
	wake := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	secrets := informer.New[*corev1.Secret](informer.From(k.secrets, &corev1.Secret{}, informer.Named(SecretName)))
	secrets.Subscribe(func(informer.Change[*corev1.Secret]) { wake() })
	services := informer.New[*apiregistrationv1.APIService](informer.From(k.services, &apiregistrationv1.APIService{}, metav1.ListOptions{}))
	services.Subscribe(func(c informer.Change[*apiregistrationv1.APIService]) {
		if IsSkeins(c.Latest()) {
			wake()
		}
	})
	go secrets.Run(ctx)
	go services.Run(ctx)

	for {
		pause := checkInterval
		if err := k.sync(ctx); err != nil && ctx.Err() == nil {
			pause = retryInterval
			if !apierrors.IsConflict(err) {
				klog.FromContext(ctx).Error(err, "Cannot keep the serving certificate current, and will try again")
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-k.clock.After(pause):
		}
	}
}

// IsSkeins reports whether an APIService leads to Skein's server.
func IsSkeins(service *apiregistrationv1.APIService) bool {
	to := service.Spec.Service
	return to != nil && to.Namespace == fleetv1alpha1.SystemNamespace && to.Name == ServiceName
}

// sync reads the APIServices before the Secret, so that it never puts older authorities over another replica's newer ones.
func (k *Keeper) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	all, err := k.services.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	services := slices.DeleteFunc(all.Items, func(s apiregistrationv1.APIService) bool { return !IsSkeins(&s) })
	authorities, err := k.renew(ctx, services)
	if err != nil {
		return err
	}
	var errs []error
	for _, service := range lacking(services, authorities) {
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"caBundle":%q}}`, service.ResourceVersion, base64.StdEncoding.EncodeToString(authorities))
		_, err := k.services.Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: ServiceName})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func lacking(services []apiregistrationv1.APIService, authorities []byte) []apiregistrationv1.APIService {
	return slices.DeleteFunc(slices.Clone(services), func(s apiregistrationv1.APIService) bool { return bytes.Equal(s.Spec.CABundle, authorities) })
}

// renew brings the Secret up to date, serves from it, and returns its authorities. Nothing is served that was not stored.
func (k *Keeper) renew(ctx context.Context, services []apiregistrationv1.APIService) ([]byte, error) {
	secret, err := k.secrets.Get(ctx, SecretName, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if absent {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: SecretName}}
	} else if err != nil {
		return nil, err
	}
	before := read(secret)
	after, err := before.renew(k.clock.Now(), len(services) > 0 && len(lacking(services, before.authorities)) == 0)
	if err != nil {
		return nil, err
	}
	secret.Data = after.data()
	if absent {
		_, err = k.secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else if !maps.EqualFunc(before.data(), secret.Data, bytes.Equal) {
		_, err = k.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	k.serve(after.current)
	return after.authorities, nil
}

func (k *Keeper) serve(p pair) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.serving.equal(p) {
		k.serving = p
		for _, listener := range k.listeners {
			listener.Enqueue()
		}
	}
}

// Name names the certificate in the server's log.
func (k *Keeper) Name() string { return SecretName }

// CurrentCertKeyContent returns what to serve now.
func (k *Keeper) CurrentCertKeyContent() (certificate, key []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.serving.cert, k.serving.key
}

// AddListener registers a listener that is notified when the serving certificate changes.
func (k *Keeper) AddListener(listener dynamiccertificates.Listener) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = append(k.listeners, listener)
}
