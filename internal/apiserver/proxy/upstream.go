package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/skein-dev/skein/internal/kube/memberconfig"
)

const reviewTimeout = 10 * time.Second

// An upstream is a member's API server, reached with the impersonator's token.
type upstream struct {
	url       *url.URL
	transport http.RoundTripper
	reviews   authorizationv1client.SelfSubjectRulesReviewInterface
}

func newUpstream(address memberconfig.Address) (*upstream, error) {
	// HTTP/2 cannot upgrade a connection, as exec and port-forward do.
	config, err := address.Config("http/1.1")
	if err != nil {
		return nil, err
	}
	u := &upstream{}
	if u.url, err = url.Parse(config.Host); err != nil {
		return nil, err
	}
	if u.transport, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	client, err := authorizationv1client.NewForConfigAndClient(config, &http.Client{Transport: u.transport, Timeout: reviewTimeout})
	if err != nil {
		return nil, err
	}
	u.reviews = client.SelfSubjectRulesReviews()
	return u, nil
}

// rules asks the member what the impersonator may do. The hub's own record of that may be ahead of the member.
func (u *upstream) rules(ctx context.Context) ([]rbacv1.PolicyRule, error) {
	review, err := u.reviews.Create(ctx, &authorizationv1.SelfSubjectRulesReview{
		Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: metav1.NamespaceSystem},
	}, metav1.CreateOptions{})
	if apierrors.IsUnauthorized(err) {
		return nil, errors.New("it does not accept the token that spec.impersonatorSecretRef names: store a new one, as `skein join` does")
	} else if err != nil {
		return nil, err
	}
	var rules []rbacv1.PolicyRule
	for _, r := range review.Status.ResourceRules {
		rules = append(rules, rbacv1.PolicyRule{Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames})
	}
	return rules, nil
}

// forwarder returns a handler that sends its request to path in the member, as identity. It is the standard
// library's proxy because apimachinery's dials past an HTTP proxy when it upgrades a connection.
func (u *upstream) forwarder(identity user.Info, path, query string, fail func(error)) http.Handler {
	target := *u.url
	target.Path, target.RawPath, target.RawQuery = strings.TrimSuffix(target.Path, "/")+path, "", query
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host, r.Out.Header, r.Out.Trailer = &target, "", memberHeader(r.Out.Header), nil
		},
		Transport: transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{
			UserName: identity.GetName(), Groups: identity.GetGroups(), Extra: identity.GetExtra(),
		}, u.transport),
		FlushInterval: -1,
		ModifyResponse: func(response *http.Response) error {
			// Refuse redirects: a client would follow one with its credentials for the host.
			if response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
				return errors.New("it answered with a redirect, which is not passed on")
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { fail(err) },
	}
}
