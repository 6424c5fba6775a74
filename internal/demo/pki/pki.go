// Package pki makes the demo's certificates and keys.
// It writes them to files, as PATH.crt and PATH.key, and touches nothing else.
// Keys are ECDSA, which unlike RSA take no noticeable time to generate.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// An Authority signs certificates.
type Authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// An Identity is a certificate's subject. With Hosts, the certificate may also serve those names and 127.0.0.1.
type Identity struct {
	Name   string
	Groups []string
	Hosts  []string
}

// NewKey writes a private key to path.key.
func NewKey(path string) (crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	return key, keyutil.WriteKey(path+".key", text)
}

// NewAuthority writes a self-signed authority.
func NewAuthority(path, name string) (*Authority, error) {
	key, err := NewKey(path)
	if err != nil {
		return nil, err
	}
	root, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	return &Authority{cert: root, key: key}, writeCert(path, root)
}

// Issue writes a certificate that lasts as long as the authority.
func (a *Authority) Issue(path string, id Identity) error {
	key, err := NewKey(path)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: id.Name, Organization: id.Groups},
		NotBefore:   a.cert.NotBefore,
		NotAfter:    a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(id.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = id.Hosts
		template.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return err
	}
	return writeCert(path, &x509.Certificate{Raw: der})
}

func writeCert(path string, c *x509.Certificate) error {
	text, err := cert.EncodeCertificates(c)
	if err != nil {
		return err
	}
	return cert.WriteCert(path+".crt", text)
}
