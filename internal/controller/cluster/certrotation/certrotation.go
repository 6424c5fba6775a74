// Package certrotation renews an agent's certificate, with client-go's certificate manager.
// It writes one certificate request on the host, and the agent's Secret in the member.
// The agent follows that Secret, so it takes up the new certificate by itself.
package certrotation

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/certificate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/kube/agentcredential"
)

// Run renews the certificate in secret, when 70 to 90% of its lifetime has passed, until ctx ends.
// A token does not expire, and is left alone.
func Run(ctx context.Context, member corev1client.SecretsGetter, secret *corev1.Secret) error {
	credential, err := agentcredential.Read(secret)
	if err != nil || credential.Certificate == "" {
		return err
	}
	host, err := kubernetes.NewForConfig(credential.Config())
	if err != nil {
		return err
	}
	current, err := tls.X509KeyPair([]byte(credential.Certificate), []byte(credential.Key))
	if err != nil {
		return err
	}
	user := current.Leaf.Subject.CommonName
	manager, err := certificate.NewManager(&certificate.Config{
		Ctx:         &ctx,
		ClientsetFn: func(*tls.Certificate) (kubernetes.Interface, error) { return ownClientset{host, user}, nil },
		Template:    &x509.CertificateRequest{Subject: pkix.Name{CommonName: user}},
		SignerName:  certificatesv1.KubeAPIServerClientSignerName,
		GetUsages:   certificate.DefaultKubeletClientGetUsages,
		CertificateStore: store{current: &current, save: func(cert, key []byte) error {
			renewed := secret.DeepCopy()
			renewed.Data[corev1.TLSCertKey], renewed.Data[corev1.TLSPrivateKeyKey] = cert, key
			_, err := member.Secrets(secret.Namespace).Update(ctx, renewed, metav1.UpdateOptions{})
			return err
		}},
	})
	if err != nil {
		return err
	}
	manager.Start()
	<-ctx.Done()
	return nil
}

// store is used for only one renewal, because saving the new certificate makes the agent reconnect.
type store struct {
	current *tls.Certificate
	save    func(cert, key []byte) error
}

func (s store) Current() (*tls.Certificate, error) { return s.current, nil }

func (s store) Update(cert, key []byte) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	return &pair, s.save(cert, key)
}

// ownClientset names each request after the agent. The certificate manager would choose a random name, and could then read the
// answer only with the right to read every request.
type ownClientset struct {
	kubernetes.Interface
	user string
}

func (c ownClientset) CertificatesV1() certificatesclient.CertificatesV1Interface {
	return ownGroup{c.Interface.CertificatesV1(), c.user}
}

type ownGroup struct {
	certificatesclient.CertificatesV1Interface
	user string
}

func (g ownGroup) CertificateSigningRequests() certificatesclient.CertificateSigningRequestInterface {
	return ownRequests{g.CertificatesV1Interface.CertificateSigningRequests(), g.user}
}

type ownRequests struct {
	certificatesclient.CertificateSigningRequestInterface
	user string
}

func (r ownRequests) Create(ctx context.Context, csr *certificatesv1.CertificateSigningRequest, options metav1.CreateOptions) (*certificatesv1.CertificateSigningRequest, error) {
	if err := r.Delete(ctx, r.user, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("deleting the previous request: %w", err)
	}
	csr.Name, csr.GenerateName = r.user, ""
	return r.CertificateSigningRequestInterface.Create(ctx, csr, options)
}
