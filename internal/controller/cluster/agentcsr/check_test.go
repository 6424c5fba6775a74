package agentcsr

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// A draft is a good first request for paris, until a test spoils it.
type draft struct {
	request
	template x509.CertificateRequest
	key      crypto.Signer
	// tamper changes the request after it is signed.
	tamper func(der []byte)
	suffix string
	token  agent.Token
	stored *clusterv1alpha1.Cluster
}

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDraft() *draft {
	d := &draft{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), tamper: func([]byte) {}}
	d.template.Subject.CommonName = agent.CertificateUser("paris", must(x509.MarshalPKIXPublicKey(d.key.Public())))
	d.Annotations = map[string]string{agent.ClusterIDAnnotation: "one"}
	d.Spec = certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeAPIServerClientSignerName,
		Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		Username:   "system:bootstrap:abcdef", Groups: []string{"system:bootstrappers", agent.TokenGroup},
	}
	d.token = agent.Token{Expires: now.Add(time.Hour), Cluster: clusterv1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "paris", Labels: map[string]string{"env": "prod"}},
	}}
	return d
}

func paris(id string, mode clusterv1alpha1.SyncMode, user string) *clusterv1alpha1.Cluster {
	return &clusterv1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: "paris", Annotations: map[string]string{agent.UserAnnotation: user}},
		Spec:       clusterv1alpha1.ClusterSpec{ID: id, SyncMode: mode},
	}
}

// renewal turns the draft into the request of the cluster's present agent.
func (d *draft) renewal() {
	d.Spec.Username, d.Spec.Groups = d.template.Subject.CommonName, nil
	d.stored = paris("one", clusterv1alpha1.Pull, d.Spec.Username)
	d.key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
}

func (d *draft) sign() *request {
	der := must(x509.CreateCertificateRequest(rand.Reader, &d.template, d.key))
	d.tamper(der)
	d.Spec.Request = append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), d.suffix...)
	return &d.request
}

func (d *draft) judge() (*clusterv1alpha1.Cluster, error) {
	csr := d.sign()
	claim, err := wellFormed(csr)
	if err != nil {
		return nil, err
	}
	if _, ok := tokenOf(csr); !ok {
		return nil, claim.mayRenew(csr, d.stored)
	}
	return claim.register(csr, d.token, d.stored, now)
}

func TestOnlyAWellFormedRequestForTheRequestersClusterIsApproved(t *testing.T) {
	for name, c := range map[string]struct {
		spoil   func(*draft)
		refusal string
	}{
		"a first request":     {func(*draft) {}, ""},
		"a second, to repair": {func(d *draft) { d.stored = paris("one", clusterv1alpha1.Pull, "skein:agent:paris:old") }, ""},
		"a renewal":           {(*draft).renewal, ""},
		"a group":             {func(d *draft) { d.template.Subject.Organization = []string{"system:masters"} }, "no group"},
		"another attribute":   {func(d *draft) { d.template.Subject.OrganizationalUnit = []string{"x"} }, "other attribute"},
		"a user's name":       {func(d *draft) { d.template.Subject.CommonName = "admin" }, "an agent's name"},
		"an alternative name": {func(d *draft) { d.template.DNSNames = []string{"paris.example"} }, "alternative name"},
		"an extension": {func(d *draft) {
			d.template.ExtraExtensions = []pkix.Extension{{Id: []int{2, 5, 29, 19}, Value: []byte{0x30, 0}}}
		}, "extension"},
		"server use":          {func(d *draft) { d.Spec.Usages = append(d.Spec.Usages, certificatesv1.UsageServerAuth) }, "spec.usages"},
		"no client use":       {func(d *draft) { d.Spec.Usages = d.Spec.Usages[:1] }, "spec.usages"},
		"another signer":      {func(d *draft) { d.Spec.SignerName = certificatesv1.KubeletServingSignerName }, "spec.signerName"},
		"a bad signature":     {func(d *draft) { d.tamper = func(der []byte) { der[len(der)-1]++ } }, "not signed"},
		"a blank line":        {func(d *draft) { d.suffix = "\n" }, "plain PEM"},
		"a second block":      {func(d *draft) { d.suffix = "-----BEGIN X-----\n-----END X-----\n" }, "one PEM block"},
		"a weak key":          {func(d *draft) { d.key = must(rsa.GenerateKey(rand.Reader, 1024)) }, "2048"},
		"no cluster ID":       {func(d *draft) { d.Annotations = nil }, agent.ClusterIDAnnotation},
		"an earlier identity": {func(d *draft) { d.template.Subject.CommonName = "skein:agent:paris:old" }, "named after its key"},
		"an account's name":   {func(d *draft) { d.template.Subject.CommonName = "system:serviceaccount:skein-system:agent.paris.x" }, "named after its key"},
		"an expired token":    {func(d *draft) { d.token.Expires = now }, "expired"},
		"another's token":     {func(d *draft) { d.token.Cluster.Name = "lyon" }, `is for cluster "lyon"`},
		"a node's token":      {func(d *draft) { d.Spec.Groups = []string{"system:bootstrappers"} }, "only a token from"},
		"a user in the group": {func(d *draft) { d.Spec.Username = "mallory" }, "only a token from"},
		"a taken name":        {func(d *draft) { d.stored = paris("two", clusterv1alpha1.Pull, "") }, "taken"},
		"a rebuilt cluster": {func(d *draft) {
			d.stored, d.Annotations[agent.ReplaceAnnotation] = paris("two", clusterv1alpha1.Pull, ""), "true"
		}, ""},
		"a ready one's place": {func(d *draft) {
			d.stored, d.Annotations[agent.ReplaceAnnotation] = paris("two", clusterv1alpha1.Pull, ""), "true"
			d.stored.Status.Conditions = []metav1.Condition{{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
		}, "which is ready"},
		"a Push cluster":       {func(d *draft) { d.stored = paris("one", clusterv1alpha1.Push, "") }, "Push mode"},
		"another's renewal":    {func(d *draft) { d.renewal(); d.Spec.Username = "skein:agent:lyon:abc" }, "only an agent itself"},
		"an unjoined agent":    {func(d *draft) { d.renewal(); d.stored = nil }, "no longer"},
		"a replaced agent":     {func(d *draft) { d.renewal(); d.stored = paris("two", clusterv1alpha1.Pull, "skein:agent:paris:new") }, "no longer"},
		"a renewal, and group": {func(d *draft) { d.renewal(); d.template.Subject.Organization = []string{"admins"} }, "no group"},
		"a second name": {func(d *draft) {
			id := []int{2, 5, 4, 3}
			d.template.Subject.ExtraNames = []pkix.AttributeTypeAndValue{{Type: id, Value: "admin"}, {Type: id, Value: d.template.Subject.CommonName}}
		}, "other attribute"},
	} {
		d := newDraft()
		c.spoil(d)
		_, err := d.judge()
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want a refusal with %q", name, err, c.refusal)
		}
		if !concernsSkein(&d.request) {
			t.Errorf("%s would be left pending", name)
		}
	}
}

func TestATokensLabelsCountOnlyForANewCluster(t *testing.T) {
	d := newDraft()
	created := must(d.judge())
	if created.Labels["env"] != "prod" || created.Spec.ID != "one" || agent.Of(created) != d.template.Subject.CommonName {
		t.Errorf("got %+v", created)
	}
	d.stored = paris("one", clusterv1alpha1.Pull, "skein:agent:paris:old")
	if repaired := must(d.judge()); len(repaired.Labels) > 0 || agent.Of(repaired) != d.template.Subject.CommonName {
		t.Errorf("got %+v", repaired)
	}
}

func TestOtherRequestsAreLeftToTheHost(t *testing.T) {
	d := newDraft()
	d.Spec.Username, d.Spec.Groups, d.template.Subject.CommonName = "alice", nil, "alice"
	if concernsSkein(d.sign()) {
		t.Error("a user's own request would be denied")
	}
}
