package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// TokenGroup is the group of Skein's bootstrap tokens, which the host's node tokens are not in.
	TokenGroup = bootstrapapi.BootstrapDefaultGroup + ":skein"
	// TokenLabel is on a token's Secret, and names the cluster that it registers.
	TokenLabel = fleetv1alpha1.GroupName + "/token-for"

	clusterKey = "skein-cluster"
)

// A Token is a bootstrap token of the host that registers one cluster.
type Token struct {
	ID, Secret string
	Expires    time.Time
	// Cluster has the name, labels and spec that the administrator chose for the cluster that will register.
	Cluster clusterv1alpha1.Cluster
}

// Object returns the Secret in which the host looks for the token.
func (t Token) Object() (*corev1.Secret, error) {
	cluster, err := json.Marshal(t.Cluster)
	if err != nil {
		return nil, err
	}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: bootstraputil.BootstrapTokenSecretName(t.ID),
			Labels: map[string]string{TokenLabel: t.Cluster.Name},
		},
		Type: corev1.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			bootstrapapi.BootstrapTokenIDKey:               []byte(t.ID),
			bootstrapapi.BootstrapTokenSecretKey:           []byte(t.Secret),
			bootstrapapi.BootstrapTokenExpirationKey:       []byte(t.Expires.UTC().Format(time.RFC3339)),
			bootstrapapi.BootstrapTokenDescriptionKey:      []byte("Registers the cluster " + t.Cluster.Name + " with Skein."),
			bootstrapapi.BootstrapTokenExtraGroupsKey:      []byte(TokenGroup),
			bootstrapapi.BootstrapTokenUsageAuthentication: []byte("true"),
			bootstrapapi.BootstrapTokenUsageSigningKey:     []byte("true"),
			clusterKey: cluster,
		},
	}, nil
}

// ReadToken is the inverse of Object. It refuses any other bootstrap token.
func ReadToken(secret *corev1.Secret) (Token, error) {
	data := secret.Data
	t := Token{ID: string(data[bootstrapapi.BootstrapTokenIDKey]), Secret: string(data[bootstrapapi.BootstrapTokenSecretKey])}
	var err error
	t.Expires, err = time.Parse(time.RFC3339, string(data[bootstrapapi.BootstrapTokenExpirationKey]))
	if errors.Join(err, json.Unmarshal(data[clusterKey], &t.Cluster)) != nil || secret.Type != corev1.SecretTypeBootstrapToken {
		return Token{}, fmt.Errorf("%s was not made by `skein token create`", secret.Name)
	}
	return t, nil
}
