package deployer

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/kube/accounttoken"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASecretHasTheRouteInlineAndNothingOfItsMaker(t *testing.T) {
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	must(t, os.WriteFile(caFile, []byte("outer CA"), 0o600))
	host := &rest.Config{
		Host: "https://host.example:6443", BearerToken: "personal", ExecProvider: &clientcmdapi.ExecConfig{Command: "personal"},
		TLSClientConfig: rest.TLSClientConfig{CAFile: caFile, ServerName: "api"}, Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.example"}),
	}
	type reach struct{ server, serverName, proxy, ca, token string }
	const path = fleetv1alpha1.ProxyPath
	for toolServer, want := range map[string]reach{
		"":                               {"https://host.example:6443" + path, "api", "http://proxy.example", "outer CA", "issued"},
		"https://other.example/":         {"https://other.example" + path, "", "", "outer CA", "issued"},
		"https://other.example" + path:   {"https://other.example" + path, "", "", "outer CA", "issued"},
		"https://kubernetes.default.svc": {"https://kubernetes.default.svc" + path, "", "", "inner CA", "issued"},
	} {
		route, err := RouteTo(host, toolServer)
		must(t, err)
		secretOf := func(tool Tool, namespace string) (secret corev1.Secret) {
			text, err := tool.Secret(namespace, Account{"shop", []string{"a", "b"}}, route, accounttoken.Issued{Token: []byte("issued"), CA: []byte("inner CA")})
			must(t, err)
			must(t, yaml.UnmarshalStrict(text, &secret))
			if secret.Kind != "Secret" || secret.Name != "skein-shop" || strings.Contains(string(text), "personal") {
				t.Errorf("%s:\n%s", tool, text)
			}
			return secret
		}

		argo := secretOf(ArgoCD, "")
		var config argoConfig
		must(t, json.Unmarshal([]byte(argo.StringData["config"]), &config))
		got := reach{argo.StringData["server"], config.TLS.ServerName, config.ProxyURL, string(config.TLS.CAData), config.BearerToken}
		if got != want || argo.Namespace != "argocd" || argo.StringData["namespaces"] != "a,b" || argo.Labels["argocd.argoproj.io/secret-type"] != "cluster" {
			t.Errorf("Argo CD at %q: got %v in %v", toolServer, got, argo)
		}

		flux := secretOf(Flux, "tenant")
		kubeconfig, err := clientcmd.Load([]byte(flux.StringData["value"]))
		must(t, err)
		current := kubeconfig.Contexts[kubeconfig.CurrentContext]
		cluster := kubeconfig.Clusters[current.Cluster]
		got = reach{cluster.Server, cluster.TLSServerName, cluster.ProxyURL, string(cluster.CertificateAuthorityData), kubeconfig.AuthInfos[current.AuthInfo].Token}
		if got != want || flux.Namespace != "tenant" {
			t.Errorf("Flux at %q: got %v in %v", toolServer, got, flux)
		}
	}
}

func TestATokenIsSentOnlyToAVerifiedHost(t *testing.T) {
	insecure := &rest.Config{Host: "https://host.example", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	for toolServer, want := range map[string]string{
		"":                    "insecure-skip-tls-verify",
		"http://host.example": "--tool-server must be",
		"host.example:6443":   "--tool-server must be",
		"https://":            "--tool-server must be",
	} {
		if _, err := RouteTo(insecure, toolServer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", toolServer, err, want)
		}
	}
	// There the authority comes from the host, and not from the kubeconfig.
	_, err := RouteTo(insecure, "https://kubernetes.default.svc.cluster.local:443")
	must(t, err)
}
