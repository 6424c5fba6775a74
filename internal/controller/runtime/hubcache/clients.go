package hubcache

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/jsoncodec"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
	bindingclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha2"
)

// clients reach the fleet and the host. Making them sends no request.
type clients struct {
	skein           versioned.Interface
	bindings        bindingclient.WorkV1alpha2Interface
	fleet, host     kubernetes.Interface
	toFleet, toHost client.Client
}

func connect(config Config) (c clients, err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), skeinscheme.AddToScheme(scheme)); err != nil {
		return c, err
	}
	if c.skein, err = versioned.NewForConfig(config.Fleet); err != nil {
		return c, err
	}
	if c.fleet, err = kubernetes.NewForConfig(config.Fleet); err != nil {
		return c, err
	}
	if c.host, err = kubernetes.NewForConfig(config.Host); err != nil {
		return c, err
	}
	if c.toFleet, err = client.New(config.Fleet, client.Options{Scheme: scheme}); err != nil {
		return c, err
	}
	if c.toHost, err = client.New(config.Host, client.Options{Scheme: scheme}); err != nil {
		return c, err
	}
	bindings, err := jsoncodec.Group(config.Fleet, scheme, workv1alpha2.SchemeGroupVersion)
	c.bindings = bindingclient.New(bindings)
	return c, err
}
