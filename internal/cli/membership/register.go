package membership

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/model/agent"
)

// A Registration describes a cluster that is to join the fleet in Pull mode.
type Registration struct {
	Name string
	// Member reaches the cluster as its administrator.
	Member *rest.Config
	Agent  AgentSettings
	// Namespace is where the agent runs. If it is empty, that is where it has run so far, or else clustermeta.AccountNamespace.
	Namespace string
	// Replace lets the member take the place of another that has its name, and is not ready.
	Replace bool
}

// Register exchanges an invitation for a certificate, and installs an agent that uses it. The member is not changed until the
// hub has agreed.
func (r Registration) Register(ctx context.Context, invitation Invitation) (*Agent, error) {
	if !strings.HasPrefix(invitation.Server, "https://") {
		return nil, errors.New("--server must be the host's URL, as https://HOST[:PORT]")
	}
	member, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	ca, err := invitation.discover(ctx)
	if err != nil {
		return nil, err
	}
	credential := agentcredential.Credential{Cluster: r.Name, Server: invitation.Server, CA: string(ca), Token: invitation.Token, ProxyURL: invitation.ProxyURL}
	if credential, err = r.certify(ctx, credential, member.clusterID); err != nil {
		return nil, err
	}
	return r.install(ctx, member, credential)
}

// certify returns the credential with a new certificate in place of its bootstrap token.
func (r Registration) certify(ctx context.Context, credential agentcredential.Credential, clusterID string) (agentcredential.Credential, error) {
	host, err := kubernetes.NewForConfig(credential.Config())
	if err != nil {
		return credential, err
	}
	csr, key, err := newRequest(credential.Cluster, clusterID)
	if err != nil {
		return credential, err
	}
	if r.Replace {
		csr.Annotations[agent.ReplaceAnnotation] = "true"
	}
	requests := host.CertificatesV1().CertificateSigningRequests()
	switch _, err := requests.Create(ctx, csr, metav1.CreateOptions{}); {
	case apierrors.IsUnauthorized(err):
		return credential, errors.New("the host does not accept the token: it has expired, or the host has no --enable-bootstrap-token-auth")
	case apierrors.IsForbidden(err):
		if err := features.RequirePull(ctx, host.CoreV1()); errors.Is(err, features.ErrPullOff) {
			return credential, err
		}
		return credential, errors.New("this token may not register a cluster: ask for one from `skein token create`")
	case err != nil:
		return credential, fmt.Errorf("asking the host for a certificate: %w", hubconfig.Cause(err))
	}

	why := "nothing has approved the request: is Skein's controller running, with agentcsrapproving?"
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		current, err := requests.Get(ctx, csr.Name, metav1.GetOptions{})
		if err != nil {
			return false, nil
		}
		for _, condition := range current.Status.Conditions {
			if condition.Type != certificatesv1.CertificateApproved {
				return false, fmt.Errorf("the hub refuses the registration: %s", condition.Message)
			}
			why = "the host does not sign client certificates: use --service-account"
		}
		credential.Certificate = string(current.Status.Certificate)
		return credential.Certificate != "", nil
	})
	if wait.Interrupted(err) {
		return credential, errors.New(why)
	}
	credential.Token, credential.Key = "", string(key)
	return credential, err
}

// newRequest makes a key, which it returns in PEM, and a certificate request that is named after the new agent's user.
func newRequest(cluster, clusterID string) (*certificatesv1.CertificateSigningRequest, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	public, err1 := x509.MarshalPKIXPublicKey(key.Public())
	private, err2 := keyutil.MarshalPrivateKeyToPEM(key)
	user := agent.CertificateUser(cluster, public)
	request, err3 := certutil.MakeCSR(key, &pkix.Name{CommonName: user}, nil, nil)
	return &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: user, Annotations: map[string]string{agent.ClusterIDAnnotation: clusterID}},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, private, errors.Join(err1, err2, err3)
}
