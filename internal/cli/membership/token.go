package membership

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// signingTimeout bounds the wait for the host to sign cluster-info, which some hosts never do.
const signingTimeout = 30 * time.Second

// An Invitation is all that a member's administrator needs in order to register it.
type Invitation struct {
	Server, Token string
	// CAHashes pin the authorities that may vouch for the server.
	CAHashes []string
	// ProxyURL, if set, is the proxy through which this process reaches Server.
	ProxyURL string
}

// Invite makes a token that registers the cluster name, with traits, until it expires.
func (f *Fleet) Invite(ctx context.Context, name string, traits Traits, expires time.Time) (Invitation, error) {
	if err := features.RequirePull(ctx, f.host.CoreV1()); err != nil {
		return Invitation{}, err
	}
	cluster := clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: clusterv1alpha1.ClusterSpec{SyncMode: clusterv1alpha1.Pull}}
	traits.applyTo(&cluster)
	// The name may be in use: a token also gives a registered cluster a new certificate.
	if _, err := f.clusters.Create(ctx, &cluster, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil && !apierrors.IsAlreadyExists(err) {
		return Invitation{}, err
	}
	hashes, err := f.publishClusterInfo(ctx)
	if err != nil {
		return Invitation{}, err
	}
	text, err := bootstraputil.GenerateBootstrapToken()
	if err != nil {
		return Invitation{}, err
	}
	token := agent.Token{Expires: expires, Cluster: cluster}
	token.ID, token.Secret, _ = strings.Cut(text, ".")
	secret, err := token.Object()
	if err != nil {
		return Invitation{}, err
	}
	if secret, err = f.host.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return Invitation{}, fmt.Errorf("storing the token: %w", err)
	}
	if err := f.showToController(ctx, secret); err != nil {
		_ = f.DeleteToken(context.WithoutCancel(ctx), token.ID) // nobody has seen it, and it expires
		return Invitation{}, err
	}

	err = wait.PollUntilContextTimeout(ctx, pollInterval, signingTimeout, true, func(ctx context.Context) (bool, error) {
		info, err := f.host.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
		return err == nil && info.Data[bootstrapapi.JWSSignatureKeyPrefix+token.ID] != "", nil
	})
	if err != nil {
		_ = f.DeleteToken(context.WithoutCancel(ctx), token.ID) // nobody has seen it, and it expires
		return Invitation{}, fmt.Errorf("the host did not sign %s for the token: turn on its bootstrapsigner controller, or use `skein register --service-account`",
			bootstrapapi.ConfigMapClusterInfo)
	}
	return Invitation{Server: f.config.Host, Token: text, CAHashes: hashes}, nil
}

// Tokens returns Skein's tokens, by cluster name. The host's other bootstrap tokens are left out.
func (f *Fleet) Tokens(ctx context.Context) ([]agent.Token, error) {
	secrets, err := f.host.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: agent.TokenLabel})
	if err != nil {
		return nil, fmt.Errorf("listing tokens: %w", err)
	}
	var tokens []agent.Token
	for _, secret := range secrets.Items {
		if token, err := agent.ReadToken(&secret); err == nil {
			tokens = append(tokens, token)
		}
	}
	slices.SortStableFunc(tokens, func(a, b agent.Token) int { return strings.Compare(a.Cluster.Name, b.Cluster.Name) })
	return tokens, nil
}

// DeleteToken deletes one of Skein's tokens, given its ID or the whole of it.
func (f *Fleet) DeleteToken(ctx context.Context, token string) error {
	id, _, _ := strings.Cut(token, ".")
	if !bootstraputil.IsValidBootstrapTokenID(id) {
		return fmt.Errorf("a token's ID is %d letters and digits: see `skein token list`", bootstrapapi.BootstrapTokenIDBytes)
	}
	secrets := f.host.CoreV1().Secrets(metav1.NamespaceSystem)
	secret, err := secrets.Get(ctx, bootstraputil.BootstrapTokenSecretName(id), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no token %q: see `skein token list`", id)
	} else if err != nil {
		return err
	}
	if _, err := agent.ReadToken(secret); err != nil {
		return err
	}
	return secrets.Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
}
