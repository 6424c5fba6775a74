// Package promquery asks the Prometheus servers that an administrator has defined for one number. It dials no other address.
// Tenants read its answers, so those repeat no text of a response, and nothing of a server's Secret.
package promquery

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// secretPrefix and a server's name make the name of its Secret.
const secretPrefix = "prometheus-"

// The keys of a server's Secret.
const (
	keyURL        = "url"
	keyCA         = "ca.crt"
	keyToken      = "token"
	keyNamespaces = "namespaces"
)

// Servers returns a Secret of the host, or nil. It is called for each request, so an edit needs no restart.
type Servers func(namespace, name string) *corev1.Secret

// open returns the way to a server for a policy of a namespace, which is "" for a cluster-scoped policy.
func (s Servers) open(server, namespace string) (address string, _ http.RoundTripper, _ error) {
	name := fleetv1alpha1.SystemNamespace + "/" + secretPrefix + server
	secret := s(fleetv1alpha1.SystemNamespace, secretPrefix+server)
	if secret == nil || !admits(secret, namespace) {
		return "", nil, fmt.Errorf("is not defined for this policy, which an administrator does in the Secret %s", name)
	}
	address, roundTripper, err := connection(secret)
	if err != nil {
		return "", nil, fmt.Errorf("is defined wrongly: in the Secret %s, %w", name, err)
	}
	return address, roundTripper, nil
}

func admits(secret *corev1.Secret, namespace string) bool {
	admitted := strings.Fields(strings.ReplaceAll(string(secret.Data[keyNamespaces]), ",", " "))
	return namespace == "" || slices.Contains(admitted, "*") || slices.Contains(admitted, namespace)
}

func connection(secret *corev1.Secret) (address string, _ http.RoundTripper, _ error) {
	address, token := strings.TrimSpace(string(secret.Data[keyURL])), strings.TrimSpace(string(secret.Data[keyToken]))
	parsed, err := url.Parse(address)
	switch {
	case err != nil, parsed.Scheme != "http" && parsed.Scheme != "https", parsed.Host == "", parsed.User != nil, parsed.RawQuery != "":
		return "", nil, errors.New(keyURL + " must be http:// or https://, a host and perhaps a path, with no user and no query")
	case parsed.Scheme == "http" && (token != "" || len(secret.Data[keyCA]) > 0):
		return "", nil, errors.New(keyURL + " must be https:// if there is a " + keyToken + " or a " + keyCA)
	}
	// client-go keeps one pool of connections for each CA.
	roundTripper, err := transport.New(&transport.Config{UserAgent: "skein-controller", BearerToken: token, TLS: transport.TLSConfig{CAData: secret.Data[keyCA]}})
	if err != nil {
		return "", nil, errors.New(keyCA + " must be certificates in PEM")
	}
	return address, roundTripper, nil
}
