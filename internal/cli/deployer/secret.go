package deployer

import (
	"cmp"
	"encoding/json"
	"strings"

	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/kube/accounttoken"
)

// A Tool is a program that deploys from Git.
type Tool string

// The tools whose Secrets this package writes.
const (
	ArgoCD Tool = "argocd"
	Flux   Tool = "flux"
)

// Secret returns the manifest of the Secret that the tool reads. Without a namespace it goes where the tool is usually installed.
func (t Tool) Secret(namespace string, account Account, route Route, issued accounttoken.Issued) ([]byte, error) {
	if route.inHost {
		route.ca = issued.CA
	}
	name, token := "skein-"+account.Name, string(issued.Token)
	if t == ArgoCD {
		return argoSecret(name, cmp.Or(namespace, "argocd"), account.Namespaces, route, token)
	}
	return fluxSecret(name, cmp.Or(namespace, "flux-system"), route, token)
}

// argoConfig is the part of Argo CD's cluster configuration that a token needs.
type argoConfig struct {
	BearerToken string  `json:"bearerToken"`
	TLS         argoTLS `json:"tlsClientConfig"`
	ProxyURL    string  `json:"proxyUrl,omitempty"`
}

type argoTLS struct {
	ServerName string `json:"serverName,omitempty"`
	CAData     []byte `json:"caData,omitempty"`
}

func argoSecret(name, namespace string, targets []string, route Route, token string) ([]byte, error) {
	config, err := json.Marshal(argoConfig{BearerToken: token, TLS: argoTLS{route.serverName, route.ca}, ProxyURL: route.proxyURL})
	if err != nil {
		return nil, err
	}
	// An empty list of namespaces is written too, or applying the Secret again would keep an earlier one.
	return yaml.Marshal(corev1ac.Secret(name, namespace).
		WithLabels(map[string]string{"argocd.argoproj.io/secret-type": "cluster"}).
		WithStringData(map[string]string{"name": name, "server": route.server, "namespaces": strings.Join(targets, ","), "config": string(config)}))
}

func fluxSecret(name, namespace string, route Route, token string) ([]byte, error) {
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: route.server, TLSServerName: route.serverName, CertificateAuthorityData: route.ca, ProxyURL: route.proxyURL},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(corev1ac.Secret(name, namespace).WithStringData(map[string]string{"value": string(kubeconfig)}))
}
