package members

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// A Connection reaches one member's API server as one user.
type Connection struct {
	cluster  string
	lifetime context.Context
	config   *rest.Config
	url      *url.URL
	// requests may use HTTP/2. That cannot upgrade a connection, as exec and port-forward do, so streams does not.
	requests, streams http.RoundTripper
	// resources has the metav1.APIResource of each schema.GroupVersionKind that has been asked for.
	resources *sync.Map
}

func newConnection(lifetime context.Context, cluster string, configure func(protocols ...string) (*rest.Config, error)) (*Connection, error) {
	config, err1 := configure()
	upgradable, err2 := configure("http/1.1")
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	target, err1 := url.Parse(config.Host)
	requests, err2 := rest.TransportFor(config)
	streams, err3 := rest.TransportFor(upgradable)
	return &Connection{cluster, lifetime, config, target, requests, streams, &sync.Map{}}, errors.Join(err1, err2, err3)
}

// As returns a connection that impersonates a user.
func (c *Connection) As(who user.Info) *Connection {
	as, identity := *c, transport.ImpersonationConfig{UserName: who.GetName(), Groups: who.GetGroups(), Extra: who.GetExtra()}
	as.requests, as.streams = transport.NewImpersonatingRoundTripper(identity, c.requests), transport.NewImpersonatingRoundTripper(identity, c.streams)
	return &as
}

// Config returns a configuration for clients that share this connection.
func (c *Connection) Config() *rest.Config {
	return &rest.Config{Host: c.config.Host, Transport: c.requests, UserAgent: c.config.UserAgent, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
}

// Core returns a client of the member's core group.
func (c *Connection) Core() corev1client.CoreV1Interface {
	return corev1client.NewForConfigOrDie(c.Config()) // newConnection has checked all that could fail
}

// ping returns nil if the member answers, and accepts the credential.
func (c *Connection) ping(ctx context.Context) error {
	return c.Core().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
}

// Resource returns the resource that serves a kind in the member. If there is none, the error is NotFound.
func (c *Connection) Resource(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if known, ok := c.resources.Load(kind); ok {
		return known.(metav1.APIResource), nil
	}
	list, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config()).ServerResourcesForGroupVersionWithContext(ctx, kind.GroupVersion().String())
	if err != nil {
		return metav1.APIResource{}, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			c.resources.Store(kind, resource)
			return resource, nil
		}
	}
	return metav1.APIResource{}, apierrors.NewNotFound(schema.GroupResource{Resource: "kind"}, kind.String())
}
