package membership

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

func TestAnAddressForTheHubMayBeOutOfReachButNotUntrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	j := joining{name: "east", forHubOnly: true, route: route{endpoint: server.URL}}
	cluster := &clusterv1alpha1.Cluster{}
	j.applyTo(cluster)
	credential := &corev1.Secret{Data: j.credential([]byte("token"))}
	if err := j.try(t.Context(), cluster, credential); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a server that is not trusted gives %v", err)
	}
	server.Close()
	if err := j.try(t.Context(), cluster, credential); err != nil {
		t.Errorf("a server that is out of reach gives %v", err)
	}
}
