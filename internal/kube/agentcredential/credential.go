// Package agentcredential reads and writes the Secret in which an agent keeps its credential for the hub. It opens no connection.
package agentcredential

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

const (
	nameKey   = "cluster"
	serverKey = "server"
	// ProxyKey is the key of Credential.ProxyURL.
	ProxyKey = "proxy-url"
)

// A Credential is what an agent needs to connect to the host. It is kept in a Secret in the member.
type Credential struct {
	Cluster, Server string
	// CA is empty if the system's authorities vouch for the server.
	CA string
	// An agent has either Certificate and Key, in PEM, or a ServiceAccount's Token.
	Certificate, Key, Token string
	// ProxyURL, if set, is the proxy through which Server is reached. It may contain a password.
	ProxyURL string
}

func (c *Credential) fields() map[string]*string {
	return map[string]*string{
		nameKey: &c.Cluster, serverKey: &c.Server, ProxyKey: &c.ProxyURL, corev1.ServiceAccountRootCAKey: &c.CA,
		corev1.TLSCertKey: &c.Certificate, corev1.TLSPrivateKeyKey: &c.Key, corev1.ServiceAccountTokenKey: &c.Token,
	}
}

// Data returns the contents of the Secret. It has every key, so that it replaces all of an earlier credential.
func (c Credential) Data() map[string][]byte {
	data := map[string][]byte{}
	for key, value := range c.fields() {
		data[key] = []byte(*value)
	}
	return data
}

// Config reaches the host with the credential.
func (c Credential) Config() *rest.Config {
	config := &rest.Config{
		Host: c.Server, BearerToken: c.Token, UserAgent: "skein-agent", QPS: -1, WarningHandlerWithContext: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(c.CA), CertData: []byte(c.Certificate), KeyData: []byte(c.Key)},
	}
	if c.ProxyURL != "" {
		config.Proxy = func(*http.Request) (*url.URL, error) { return ParseProxy(c.ProxyURL) }
	}
	return config
}

// ParseProxy reads a ProxyURL. Its error does not quote it.
func ParseProxy(text string) (*url.URL, error) {
	proxy, err := url.Parse(text)
	if err != nil || proxy.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
		return nil, errors.New("a proxy's URL must be http://[USER:PASSWORD@]HOST:PORT, or the same with https or socks5")
	}
	return proxy, nil
}

// Read is the inverse of Data.
func Read(secret *corev1.Secret) (Credential, error) {
	var c Credential
	for key, value := range c.fields() {
		*value = string(secret.Data[key])
	}
	if c.Cluster == "" || c.Server == "" || c.Token == "" && (c.Certificate == "" || c.Key == "") {
		return Credential{}, fmt.Errorf("the Secret %s/%s needs the keys %s and %s, and either %s and %s or %s: run `skein register` again",
			secret.Namespace, secret.Name, nameKey, serverKey, corev1.TLSCertKey, corev1.TLSPrivateKeyKey, corev1.ServiceAccountTokenKey)
	}
	return c, nil
}
