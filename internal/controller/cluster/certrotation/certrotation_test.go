package certrotation_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/skein-dev/skein/internal/controller/cluster/certrotation"
	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/testing/fixture"
	"github.com/skein-dev/skein/internal/testing/hubtest/fakehub"
	"github.com/skein-dev/skein/internal/testing/hubtest/manifest"
)

const (
	user    = "system:skein:agent:east"
	request = "certificatesigningrequests/" + user
)

// issue returns a certificate for a public key, in PEM, that is valid for an hour until end. The key signs it.
func issue(t *testing.T, key *ecdsa.PrivateKey, public any, end time.Time) string {
	t.Helper()
	fields := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: user}, NotBefore: end.Add(-time.Hour), NotAfter: end}
	der, err := x509.CreateCertificate(rand.Reader, fields, fields, public, key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestACertificateNearItsEndIsRenewedByARequestNamedAfterTheAgent(t *testing.T) {
	host, member := fakehub.NewServer(t, "host"), fakehub.NewServer(t, "member")
	host.Apply(manifest.Object("certificates.k8s.io/v1", "CertificateSigningRequest", "'"+user+"'", "spec: {signerName: earlier}"))
	key, err1 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, err2 := x509.MarshalECPrivateKey(key)
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	old := agentcredential.Credential{
		Cluster: "east", Server: host.Config.Host, CA: string(host.Config.CAData),
		Certificate: issue(t, key, key.Public(), time.Now().Add(time.Minute)), Key: string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
	}
	client := corev1client.NewForConfigOrDie(member.Config)
	secret, err := client.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "agent"}, Data: old.Data()}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := certrotation.Run(t.Context(), client, secret); err != nil {
			t.Error(err)
		}
	})

	host.Await(request, "{.spec.signerName}", certificatesv1.KubeAPIServerClientSignerName)
	block, _ := pem.Decode(*fixture.Parse[[]byte](host.Field(request, "{.spec.request}")))
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil || asked.Subject.String() != "CN="+user || key.PublicKey.Equal(asked.PublicKey) {
		t.Fatalf("Want a request for the same user, in no group, with a new key: got %v and %v", asked, err)
	}
	member.WantRequests("update", 0)

	issued := issue(t, key, asked.PublicKey, time.Now().Add(time.Hour))
	encoded, err := json.Marshal([]byte(issued))
	if err != nil {
		t.Fatal(err)
	}
	host.PatchStatus(request, fmt.Sprintf(`{certificate: %s, conditions: [{type: Approved, status: "True"}]}`, encoded))
	member.Await("secrets/agent", `"{.data.tls\.crt}"`, string(encoded))

	secret, err1 = client.Secrets("default").Get(t.Context(), "agent", metav1.GetOptions{})
	renewed, err2 := agentcredential.Read(secret)
	_, err3 := tls.X509KeyPair([]byte(renewed.Certificate), []byte(renewed.Key))
	if err := errors.Join(err1, err2, err3); err != nil || renewed.Server != old.Server || renewed.CA != old.CA {
		t.Errorf("The Secret is not the same credential with a new pair: %v", err)
	}
}

func TestATokenIsLeftAloneAndABrokenCredentialIsRefused(t *testing.T) {
	host := fakehub.NewServer(t, "host")
	run := func(c agentcredential.Credential) error {
		c.Cluster, c.Server = "east", host.Config.Host
		return certrotation.Run(t.Context(), nil, &corev1.Secret{Data: c.Data()})
	}
	if err := run(agentcredential.Credential{Token: "token"}); err != nil {
		t.Errorf("A token: %v", err)
	}
	if err := run(agentcredential.Credential{}); err == nil || !strings.Contains(err.Error(), "skein register") {
		t.Errorf("No credential: got %v, want an error that names the cure", err)
	}
	if run(agentcredential.Credential{Certificate: "no PEM", Key: "no PEM"}) == nil {
		t.Error("A certificate that cannot be read was accepted")
	}
	host.WantRequests("", 0)
}
