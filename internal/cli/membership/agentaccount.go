package membership

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/kube/features"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// RegisterWithAccount is Register for a host that signs no client certificates. The fleet's
// administrator enrols the cluster, and the agent gets the token of a new ServiceAccount on the host.
func (f *Fleet) RegisterWithAccount(ctx context.Context, r Registration, traits Traits) (*Agent, error) {
	if err := features.RequirePull(ctx, f.host.CoreV1()); err != nil {
		return nil, err
	}
	route, err := routeOf(f.config)
	if err != nil {
		return nil, err
	}
	if route.insecure {
		return nil, errors.New("an agent always verifies the host: use a kubeconfig without insecure-skip-tls-verify")
	}
	member, err := r.reach(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.checkUnused(ctx, r.Namespace); err != nil {
		return nil, err
	}
	account := agent.AccountName(r.Name, strings.ToLower(rand.Text()))
	enrol := func(cluster *clusterv1alpha1.Cluster) error {
		traits.applyTo(cluster)
		return agent.Enroll(cluster, member.clusterID, serviceaccount.MakeUsername(fleetv1alpha1.SystemNamespace, account), r.Replace)
	}
	if _, err := f.writeCluster(ctx, r.Name, enrol, []string{metav1.DryRunAll}); err != nil {
		return nil, err
	}
	token, err := f.createAgentAccount(ctx, r.Name, account)
	if err != nil {
		return nil, fmt.Errorf("making the agent's ServiceAccount on the host: %w", err)
	}
	if _, err := f.writeCluster(ctx, r.Name, enrol, nil); err != nil {
		return nil, err
	}
	credential := agentcredential.Credential{Cluster: r.Name, Server: route.endpoint, CA: string(route.caBundle), Token: token, ProxyURL: route.proxyURL}
	installed, err := r.install(ctx, member, credential)
	if err != nil {
		return nil, err
	}
	return installed, f.deleteAgentAccounts(ctx, r.Name, account)
}

func (f *Fleet) createAgentAccount(ctx context.Context, cluster, name string) (token string, err error) {
	const namespace = fleetv1alpha1.SystemNamespace
	core := f.host.CoreV1()
	_, err = core.ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{credentialLabel: cluster}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	_, err = core.Secrets(namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{corev1.ServiceAccountNameKey: name}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	err = wait.PollUntilContextTimeout(ctx, pollInterval, tokenTimeout, true, func(ctx context.Context) (bool, error) {
		secret, err := core.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		token = string(secret.Data[corev1.ServiceAccountTokenKey])
		return token != "", nil
	})
	return token, err
}

// deleteAgentAccounts deletes the ServiceAccounts of a cluster's agents, apart from except. The host then deletes their tokens.
func (f *Fleet) deleteAgentAccounts(ctx context.Context, cluster, except string) error {
	return f.host.CoreV1().ServiceAccounts(fleetv1alpha1.SystemNamespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: labels.Set{credentialLabel: cluster}.String(), FieldSelector: "metadata.name!=" + except})
}

// forgetAgent deletes an unjoined Pull cluster's ServiceAccounts and bootstrap tokens, with which it could come back.
func (f *Fleet) forgetAgent(ctx context.Context, cluster string) error {
	err := errors.Join(f.deleteAgentAccounts(ctx, cluster, ""), f.host.CoreV1().Secrets(metav1.NamespaceSystem).DeleteCollection(ctx,
		metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: labels.Set{agent.TokenLabel: cluster}.String()}))
	if err != nil {
		return fmt.Errorf("deleting the cluster's tokens: %w", err)
	}
	return nil
}
