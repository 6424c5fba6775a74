// Package memberconfig makes the client configuration for a member from its Cluster and its credential. It opens no connection.
package memberconfig

import (
	"fmt"
	"net/http"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// UserAgent is what members see of the hub's requests, and of an agent's.
const UserAgent = "skein"

// NamespaceKey is the key of a credential that names the namespace of its ServiceAccount in the member. It is in the Secret, and not
// in the Cluster, because whoever changes it chooses who gets the impersonator's rights.
const NamespaceKey = "namespace"

// NamespaceOf returns the member's namespace that has the ServiceAccount of a credential, which may be nil.
func NamespaceOf(credential *corev1.Secret) string {
	if credential == nil || len(credential.Data[NamespaceKey]) == 0 {
		return metav1.NamespaceSystem
	}
	return string(credential.Data[NamespaceKey])
}

// Address is all that a connection is made from: when it changes, the connection is replaced.
type Address struct {
	endpoint, proxyURL string
	// proxyHeader is encoded as a URL's query, which keeps addresses comparable.
	proxyHeader     string
	token, caBundle string
	insecure        bool
	// local, if it is set, is used in place of all the fields above.
	local     *rest.Config
	namespace string
}

// Reserves reports whether a namespace of the member is kept for the account that connects. That is never so of kube-system, which
// is not Skein's alone.
func (a Address) Reserves(namespace string) bool {
	return namespace != "" && namespace == a.namespace && namespace != metav1.NamespaceSystem
}

// Config returns a client's configuration, with connections of its own. Protocols, if given, are the only ones that TLS offers.
func (a Address) Config(protocols ...string) (*rest.Config, error) {
	if a.local != nil {
		return rest.CopyConfig(a.local), nil
	}
	trust := rest.TLSClientConfig{Insecure: a.insecure, NextProtos: protocols}
	if !a.insecure {
		trust.CAData = []byte(a.caBundle)
	}
	tlsConfig, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: trust})
	if err != nil {
		return nil, fmt.Errorf("the credential's %s cannot be used: %w", clusterv1alpha1.SecretCABundleKey, err)
	}
	// A rest.Config has no place for a proxy's headers.
	header, _ := url.ParseQuery(a.proxyHeader)
	transport := &http.Transport{TLSClientConfig: tlsConfig, ProxyConnectHeader: http.Header(header), MaxIdleConnsPerHost: 25}
	if a.proxyURL != "" {
		proxy, err := url.Parse(a.proxyURL)
		if err != nil {
			return nil, fmt.Errorf("spec.proxyURL: %w", err)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return &rest.Config{
		Host:        a.endpoint,
		Transport:   utilnet.SetTransportDefaults(transport),
		BearerToken: a.token,
		UserAgent:   UserAgent,
		// The number of workers bounds the concurrent requests, and the member's own flow control does the rest.
		QPS:                       -1,
		WarningHandlerWithContext: rest.NoWarnings{},
	}, nil
}

// Local is the address of an agent's own cluster, in which it runs in namespace.
func Local(config *rest.Config, namespace string) Address {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.WarningHandlerWithContext = -1, UserAgent, rest.NoWarnings{}
	return Address{local: config, namespace: namespace}
}

// IsTunnelled reports whether the hub reaches a cluster through its agent's tunnel, as it does a Pull member that has no credential
// for a direct connection.
func IsTunnelled(cluster *clusterv1alpha1.Cluster) bool {
	return cluster.Spec.SyncMode == clusterv1alpha1.Pull && cluster.Spec.ImpersonatorSecretRef == nil
}

// AddressOf combines a Cluster with the Secret that its secretRef names, which is nil if there is none.
func AddressOf(cluster *clusterv1alpha1.Cluster, credential *corev1.Secret) (Address, error) {
	return addressOf(cluster, "spec.secretRef", cluster.Spec.SecretRef, credential)
}

// ImpersonatorAddressOf does the same for its impersonatorSecretRef.
func ImpersonatorAddressOf(cluster *clusterv1alpha1.Cluster, credential *corev1.Secret) (Address, error) {
	return addressOf(cluster, "spec.impersonatorSecretRef", cluster.Spec.ImpersonatorSecretRef, credential)
}

func addressOf(cluster *clusterv1alpha1.Cluster, field string, ref *clusterv1alpha1.LocalSecretReference, credential *corev1.Secret) (Address, error) {
	spec, cure := &cluster.Spec, fmt.Sprintf("run `skein join %s`", cluster.Name)
	if spec.SyncMode == clusterv1alpha1.Pull {
		cure = fmt.Sprintf("mend spec.apiEndpoint and %s, or remove the latter so that the hub uses the agent's tunnel (see docs/access.md)", field)
	}
	switch {
	case ref == nil:
		return Address{}, fmt.Errorf("%s is not set: %s", field, cure)
	case credential == nil || len(credential.Data[clusterv1alpha1.SecretTokenKey]) == 0:
		return Address{}, fmt.Errorf("%s: the host has no Secret %s/%s with the key %q: %s", field, ref.Namespace, ref.Name, clusterv1alpha1.SecretTokenKey, cure)
	case spec.APIEndpoint == "":
		return Address{}, fmt.Errorf("spec.apiEndpoint is not set: %s", cure)
	}
	header := url.Values{}
	for name, value := range spec.ProxyHeader {
		header.Set(http.CanonicalHeaderKey(name), value)
	}
	return Address{
		endpoint:    spec.APIEndpoint,
		proxyURL:    spec.ProxyURL,
		proxyHeader: header.Encode(),
		insecure:    ptr.Deref(spec.InsecureSkipTLSVerification, false),
		token:       string(credential.Data[clusterv1alpha1.SecretTokenKey]),
		caBundle:    string(credential.Data[clusterv1alpha1.SecretCABundleKey]),
		namespace:   NamespaceOf(credential),
	}, nil
}
