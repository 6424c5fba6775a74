package servingcert

import (
	"bytes"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	fakecorev1 "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/cert"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	fakeregistration "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1/fake"
	clocktesting "k8s.io/utils/clock/testing"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A host has the APIServices "ours" and "theirs".
type host struct {
	clienttesting.Fake
	t        *testing.T
	clock    *clocktesting.FakeClock
	core     *fakecorev1.FakeCoreV1
	services apiregistrationclient.APIServiceInterface
}

func newHost(t *testing.T) *host {
	h := &host{t: t, clock: clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
	scheme := runtime.NewScheme()
	h.must(errors.Join(corev1.AddToScheme(scheme), apiregistrationv1.AddToScheme(scheme)))
	h.AddReactor("*", "*", clienttesting.ObjectReaction(clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())))
	h.core, h.services = &fakecorev1.FakeCoreV1{Fake: &h.Fake}, (&fakeregistration.FakeApiregistrationV1{Fake: &h.Fake}).APIServices()
	for name, service := range map[string]string{"ours": ServiceName, "theirs": "metrics"} {
		_, err := h.services.Create(t.Context(), &apiregistrationv1.APIService{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       apiregistrationv1.APIServiceSpec{Service: &apiregistrationv1.ServiceReference{Namespace: fleetv1alpha1.SystemNamespace, Name: service}},
		}, metav1.CreateOptions{})
		h.must(err)
	}
	return h
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("on %s: %v", h.clock.Now().Format(time.DateTime), err)
	}
}

func (h *host) replica() *Keeper {
	k, err := NewKeeper(h.t.Context(), h.core, h.services, h.clock)
	h.must(err)
	h.must(k.sync(h.t.Context()))
	return k
}

func (h *host) bundle(name string) []byte {
	service, err := h.services.Get(h.t.Context(), name, metav1.GetOptions{})
	h.must(err)
	return service.Spec.CABundle
}

func (h *host) mustTrust(k *Keeper, authorities []byte) {
	h.t.Helper()
	_, err := k.serving.verify(authorities, h.clock.Now())
	h.must(err)
}

type counter int

func (c *counter) Enqueue() { *c++ }

func TestReplicasAreTrustedThroughYearsOfRenewalsEvenByAClientThatLags(t *testing.T) {
	h := newHost(t)
	replicas := []*Keeper{h.replica(), h.replica()}
	var reloads counter
	replicas[0].AddListener(&reloads)
	for step := range int(3 * lifetime / (notice / 2)) {
		lagging := h.bundle("ours")
		h.clock.Step(notice / 2)
		h.must(replicas[step%2].sync(t.Context()))
		for _, k := range replicas {
			h.mustTrust(k, h.bundle("ours"))
			h.mustTrust(k, lagging)
		}
	}
	authorities, err := cert.ParseCertsPEM(h.bundle("ours"))
	if reloads != 4 || len(authorities) != 2 || h.bundle("theirs") != nil {
		t.Errorf("%d reloads, %d authorities (%v), and %q in another's APIService", reloads, len(authorities), err, h.bundle("theirs"))
	}
}

func TestACertificateIsNotServedUntilTheHostTrustsIt(t *testing.T) {
	h := newHost(t)
	k := h.replica()
	first, refusing := k.serving, true
	h.PrependReactor("patch", "apiservices", func(clienttesting.Action) (bool, runtime.Object, error) { return refusing, nil, errors.New("refused") })
	for _, wait := range []time.Duration{lifetime - renewBefore, 10 * notice} {
		h.clock.Step(wait)
		if err := k.sync(t.Context()); err == nil || !k.serving.equal(first) {
			t.Fatalf("got %v, and the first certificate is served: %t", err, k.serving.equal(first))
		}
	}
	refusing = false
	h.must(errors.Join(k.sync(t.Context()), k.sync(t.Context())))
	h.mustTrust(k, h.bundle("ours"))
	if k.serving.equal(first) {
		t.Error("the certificate was never replaced")
	}
}

func TestAnUnusableSecretIsReplacedAtOnce(t *testing.T) {
	for name, spoil := range map[string]func(*host){
		"expired": func(h *host) { h.clock.Step(2 * lifetime) },
		"deleted": func(h *host) {
			h.must(h.core.Secrets(fleetv1alpha1.SystemNamespace).Delete(t.Context(), SecretName, metav1.DeleteOptions{}))
		},
		"damaged": func(h *host) {
			_, err := h.core.Secrets(fleetv1alpha1.SystemNamespace).Update(t.Context(), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: SecretName}, Data: map[string][]byte{AuthoritiesKey: []byte("x"), corev1.TLSCertKey: []byte("y")},
			}, metav1.UpdateOptions{})
			h.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			k := h.replica()
			before := h.bundle("ours")
			spoil(h)
			h.must(k.sync(t.Context()))
			h.mustTrust(k, h.bundle("ours"))
			if bytes.Equal(before, h.bundle("ours")) {
				t.Error("the authorities are the same")
			}
		})
	}
}

func TestAReplicaThatLosesTheRaceServesTheWinnersCertificateAndWritesNothingAtRest(t *testing.T) {
	h := newHost(t)
	winner := h.replica()
	_, notFound := h.core.Secrets(fleetv1alpha1.SystemNamespace).Get(t.Context(), "absent", metav1.GetOptions{})
	looks := 0
	h.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
		looks++
		return looks == 1, nil, notFound
	})
	loser := h.replica()
	if !loser.serving.equal(winner.serving) {
		t.Error("the replicas serve different certificates")
	}
	h.ClearActions()
	h.must(loser.sync(t.Context()))
	for _, action := range h.Actions() {
		if verb := action.GetVerb(); verb != "get" && verb != "list" {
			t.Errorf("at rest: %s %s", verb, action.GetResource().Resource)
		}
	}
}
