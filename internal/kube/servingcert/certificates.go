// Package servingcert makes and renews the certificate of Skein's API server.
// On the host it touches one Secret, and the caBundle of Skein's APIServices.
package servingcert

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// SecretName is the Secret, in Skein's namespace, that every replica serves from.
	SecretName = "skein-serving-certificate"
	// AuthoritiesKey is its key for the authorities that clients must trust.
	AuthoritiesKey = "ca.crt"
	// ServiceName is the Service that the APIServices name.
	ServiceName = "skein-apiserver"
	// Host is the name in the certificate.
	Host = ServiceName + "." + fleetv1alpha1.SystemNamespace + ".svc"

	nextCertKey, nextKeyKey = "next.crt", "next.key"

	day      = 24 * time.Hour
	lifetime = 365 * day
	// renewBefore is how long before a certificate's end its successor is made.
	renewBefore = 120 * day
	// notice is how long clients are given to learn of a new authority before its certificate is served.
	notice = day
	// skew allows for clients whose clocks are behind.
	skew = time.Hour
)

// A pair is a certificate and its key, in PEM.
type pair struct{ cert, key []byte }

// contents is the data of the Secret. Each certificate has its own CA, whose key is thrown away. Every renewal is therefore a
// CA rollover, and there is no separate, rarely exercised code for an expiring CA.
type contents struct {
	authorities   []byte
	current, next pair
}

func read(secret *corev1.Secret) contents {
	return contents{
		authorities: secret.Data[AuthoritiesKey],
		current:     pair{secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]},
		next:        pair{secret.Data[nextCertKey], secret.Data[nextKeyKey]},
	}
}

func (c contents) data() map[string][]byte {
	data := map[string][]byte{AuthoritiesKey: c.authorities, corev1.TLSCertKey: c.current.cert, corev1.TLSPrivateKeyKey: c.current.key}
	if c.next.cert != nil {
		data[nextCertKey], data[nextKeyKey] = c.next.cert, c.next.key
	}
	return data
}

// Verify returns when the Secret's certificate expires, or why a client that trusts authorities would refuse it now.
func Verify(secret *corev1.Secret, authorities []byte, now time.Time) (expires time.Time, err error) {
	leaf, err := read(secret).current.verify(authorities, now)
	if err != nil {
		return time.Time{}, err
	}
	return leaf.NotAfter, nil
}

func (p pair) verify(authorities []byte, now time.Time) (*x509.Certificate, error) {
	parsed, err := tls.X509KeyPair(p.cert, p.key)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authorities)
	_, err = parsed.Leaf.Verify(x509.VerifyOptions{DNSName: Host, Roots: roots, CurrentTime: now})
	return parsed.Leaf, err
}

// renew takes whichever step of the rollover is due. published is true if every APIService's caBundle equals c.authorities.
func (c contents) renew(now time.Time, published bool) (contents, error) {
	current, unusable := c.current.verify(c.authorities, now)
	next, noNext := c.next.verify(c.authorities, now)
	var err error
	switch {
	case noNext == nil && (unusable != nil || published && now.Sub(next.NotBefore) >= skew+notice):
		c.current, c.next = c.next, pair{}
	case unusable != nil:
		c.next = pair{}
		c.current, c.authorities, err = issue(c.authorities, now)
	case noNext != nil && current.NotAfter.Sub(now) <= renewBefore:
		c.next, c.authorities, err = issue(c.authorities, now)
	}
	return c, err
}

// issue returns a new certificate, and a CA bundle made of the unexpired CAs in trusted followed by the new certificate's CA.
func issue(trusted []byte, now time.Time) (issued pair, authorities []byte, err error) {
	authorityKey, err1 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err2 := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err1, err2); err != nil {
		return pair{}, nil, err
	}
	authority := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("skein-ca@%d", now.Unix())},
		NotBefore: now.Add(-skew), NotAfter: now.Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: Host}, DNSNames: []string{Host},
		NotBefore: authority.NotBefore, NotAfter: authority.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	authorityDER, err1 := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	leafDER, err2 := x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), authorityKey)
	if err := errors.Join(err1, err2); err != nil {
		return pair{}, nil, err
	}

	kept, _ := cert.ParseCertsPEM(trusted) // a bundle that cannot be parsed is dropped
	kept = slices.DeleteFunc(kept, func(c *x509.Certificate) bool { return now.After(c.NotAfter) })
	authorities, err = cert.EncodeCertificates(append(kept, &x509.Certificate{Raw: authorityDER})...)
	issued.cert, err1 = cert.EncodeCertificates(&x509.Certificate{Raw: leafDER})
	issued.key, err2 = keyutil.MarshalPrivateKeyToPEM(key)
	return issued, authorities, errors.Join(err, err1, err2)
}

func (p pair) equal(other pair) bool {
	return bytes.Equal(p.cert, other.cert) && bytes.Equal(p.key, other.key)
}
