package agentcsr

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	certutil "k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"

	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

type request = certificatesv1.CertificateSigningRequest

const minRSABits = 2048

// concernsSkein reports whether a request comes from an agent or one of Skein's tokens, or asks for an agent's name. Any other
// request is left to the host's own approvers.
func concernsSkein(csr *request) bool {
	if _, ok := agent.ClusterOf(csr.Spec.Username); ok || slices.Contains(csr.Spec.Groups, agent.TokenGroup) {
		return true
	}
	parsed, err := parse(csr.Spec.Request)
	if err != nil {
		return false
	}
	_, ok := agent.ClusterOf(parsed.Subject.CommonName)
	return ok
}

func parse(text []byte) (*x509.CertificateRequest, error) {
	block, rest := pem.Decode(text)
	if block == nil || block.Type != "CERTIFICATE REQUEST" || len(bytes.TrimSpace(rest)) > 0 {
		return nil, errors.New("spec.request must be one PEM block of type CERTIFICATE REQUEST")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

// A claim is what a well-formed request asks for: a client certificate with an agent's name and nothing else.
type claim struct {
	cluster, user string
	publicKey     []byte
}

func wellFormed(csr *request) (claim, error) {
	parsed, err := parse(csr.Spec.Request)
	if err != nil {
		return claim{}, err
	}
	cluster, isAgent := agent.ClusterOf(parsed.Subject.CommonName)
	usages := sets.New(csr.Spec.Usages...).Delete(certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment)
	switch {
	case csr.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName:
		err = errors.New("spec.signerName must be " + certificatesv1.KubeAPIServerClientSignerName)
	case !usages.Equal(sets.New(certificatesv1.UsageClientAuth)):
		err = errors.New("spec.usages must have client auth, and besides only digital signature and key encipherment")
	case parsed.CheckSignature() != nil:
		err = errors.New("the request is not signed by its own key")
	case !strong(parsed):
		err = fmt.Errorf("the key must be ECDSA, Ed25519, or RSA of at least %d bits", minRSABits)
	case !bytes.Equal(csr.Spec.Request, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateRequestBlockType, Bytes: parsed.Raw})):
		// The chart's admission policy reads no other form, and would refuse the approval.
		err = errors.New("spec.request must be plain PEM, in lines of 64 characters with nothing around them")
	case !isAgent || len(parsed.Subject.Names) != 1:
		err = errors.New("the subject must be an agent's name, with no group or other attribute")
	case len(parsed.Extensions) > 0:
		err = errors.New("the request must have no alternative name or other extension")
	}
	return claim{cluster: cluster, user: parsed.Subject.CommonName, publicKey: parsed.RawSubjectPublicKeyInfo}, err
}

func strong(parsed *x509.CertificateRequest) bool {
	switch key := parsed.PublicKey.(type) {
	case *ecdsa.PublicKey, ed25519.PublicKey:
		return true
	case *rsa.PublicKey:
		return key.N.BitLen() >= minRSABits
	}
	return false
}

// tokenOf returns the ID of the token that made a request, or false if none of Skein's did.
func tokenOf(csr *request) (string, bool) {
	id, ok := strings.CutPrefix(csr.Spec.Username, bootstrapapi.BootstrapUserPrefix)
	return id, ok && slices.Contains(csr.Spec.Groups, agent.TokenGroup)
}

// mayRenew returns an error unless the request comes from the cluster's current agent, and asks for that agent's own name.
func (c claim) mayRenew(csr *request, cluster *clusterv1alpha1.Cluster) error {
	switch {
	case csr.Spec.Username != c.user:
		return fmt.Errorf("%s may not ask for this name: only a token from `skein token create` registers a cluster, and only an agent itself renews", csr.Spec.Username)
	case agent.Of(cluster) != c.user || cluster.DeletionTimestamp != nil:
		return fmt.Errorf("this is no longer the agent of cluster %q: register again", c.cluster)
	}
	return nil
}

// register returns the Cluster as it must be stored for the claim to be granted. stored is nil if there is no Cluster yet. The
// token's labels are used only then, so that an old token does not undo an edit.
func (c claim) register(csr *request, token agent.Token, stored *clusterv1alpha1.Cluster, now time.Time) (*clusterv1alpha1.Cluster, error) {
	id := csr.Annotations[agent.ClusterIDAnnotation]
	switch {
	case !now.Before(token.Expires):
		return nil, errors.New("the token has expired: ask for another")
	case token.Cluster.Name != c.cluster:
		return nil, fmt.Errorf("the token is for cluster %q, not %q", token.Cluster.Name, c.cluster)
	case c.user != agent.CertificateUser(c.cluster, c.publicKey):
		return nil, errors.New("a new agent must be named after its key")
	case len(validation.IsDNS1123Label(id)) > 0:
		return nil, fmt.Errorf("the annotation %s must contain the UID of the member's kube-system", agent.ClusterIDAnnotation)
	}
	cluster := token.Cluster.DeepCopy()
	if stored != nil {
		cluster = stored.DeepCopy()
	}
	return cluster, agent.Enroll(cluster, id, c.user, csr.Annotations[agent.ReplaceAnnotation] == "true")
}
