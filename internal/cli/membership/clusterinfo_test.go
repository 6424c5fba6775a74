package membership

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/cluster-bootstrap/token/jws"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyASignedAndPinnedAuthorityIsTrusted(t *testing.T) {
	const id, secret = "abcdef", "0123456789abcdef"
	authority := func() (pem []byte, hash string) {
		ca := must(certutil.NewSelfSignedCACert(certutil.Config{CommonName: "host"}, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
		return must(certutil.EncodeCertificates(ca)), caHash(ca)
	}
	kubeconfig := func(bundle ...[]byte) string {
		return "clusters: [{name: '', cluster: {certificate-authority-data: '" + base64.StdEncoding.EncodeToString(slices.Concat(bundle...)) + "'}}]"
	}
	host, hash := authority()
	impostor, _ := authority()

	for name, c := range map[string]struct{ signed, served, token, hash, refusal string }{
		"the host":                 {kubeconfig(host), kubeconfig(host), id + "." + secret, hash, ""},
		"a hash in upper case":     {kubeconfig(host), kubeconfig(host), id + "." + secret, strings.ToUpper(hash), ""},
		"a second authority":       {kubeconfig(impostor, host), kubeconfig(impostor, host), id + "." + secret, hash, ""},
		"an impostor with a token": {kubeconfig(impostor), kubeconfig(impostor), id + "." + secret, hash, "--ca-cert-hash"},
		"an edit after signing":    {kubeconfig(host), kubeconfig(host, impostor), id + "." + secret, hash, "not signed by this token"},
		"a wrong secret":           {kubeconfig(host), kubeconfig(host), id + ".fedcba9876543210", hash, "not signed by this token"},
		"an unknown token":         {kubeconfig(host), kubeconfig(host), "zzzzzz." + secret, hash, "expired or been deleted"},
		"a malformed token":        {kubeconfig(host), kubeconfig(host), secret, hash, "--token must be"},
		"no authority":             {kubeconfig(), kubeconfig(), id + "." + secret, hash, "has no kubeconfig"},
	} {
		info := &corev1.ConfigMap{Data: map[string]string{
			"kubeconfig": c.served, "jws-kubeconfig-" + id: must(jws.ComputeDetachedSignature(c.signed, id, secret)),
		}}
		trusted, err := Invitation{Token: c.token, CAHashes: []string{c.hash}}.verify(info)
		switch {
		case c.refusal == "" && !bytes.Equal(trusted, host):
			t.Errorf("%s: trusts %s, with the error %v", name, trusted, err)
		case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), secret)):
			t.Errorf("%s: got %v, want %q and no secret", name, err, c.refusal)
		}
	}
}
