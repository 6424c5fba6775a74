package membership

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/cluster-bootstrap/token/jws"
	"k8s.io/cluster-bootstrap/util/tokens"

	"github.com/skein-dev/skein/internal/kube/agentcredential"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

// ClusterInfoRole is the Role and RoleBinding, in kube-public, by which anyone may read cluster-info.
const ClusterInfoRole = "skein-cluster-info"

// publishClusterInfo lets anyone read the host's cluster-info, makes it if the host has none, and
// returns the hashes of the authorities in it.
func (f *Fleet) publishClusterInfo(ctx context.Context) ([]string, error) {
	info, err := f.host.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		info, err = f.createClusterInfo(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("publishing %s: %w", bootstrapapi.ConfigMapClusterInfo, err)
	}
	authorities, err := authoritiesIn(info)
	if err != nil {
		return nil, err
	}

	rbac, options := f.host.RbacV1(), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
	_, err1 := rbac.Roles(info.Namespace).Apply(ctx, rbacv1ac.Role(ClusterInfoRole, info.Namespace).WithRules(
		rbacv1ac.PolicyRule().WithAPIGroups("").WithResources("configmaps").WithResourceNames(info.Name).WithVerbs("get")), options)
	_, err2 := rbac.RoleBindings(info.Namespace).Apply(ctx, rbacv1ac.RoleBinding(ClusterInfoRole, info.Namespace).
		WithRoleRef(rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("Role").WithName(ClusterInfoRole)).
		WithSubjects(rbacv1ac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(rbacv1.UserKind).WithName(user.Anonymous)), options)

	var hashes []string
	for _, authority := range authorities {
		hashes = append(hashes, caHash(authority))
	}
	return hashes, errors.Join(err1, err2)
}

func (f *Fleet) createClusterInfo(ctx context.Context) (*corev1.ConfigMap, error) {
	route, err := routeOf(f.config)
	if err != nil {
		return nil, err
	}
	if len(route.caBundle) == 0 {
		return nil, errors.New("the kubeconfig has no certificate authority to pin: give one with --certificate-authority")
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: route.endpoint, CertificateAuthorityData: route.caBundle}},
	})
	if err != nil {
		return nil, err
	}
	configMaps := f.host.CoreV1().ConfigMaps(metav1.NamespacePublic)
	info, err := configMaps.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: bootstrapapi.ConfigMapClusterInfo},
		Data:       map[string]string{bootstrapapi.KubeConfigKey: string(kubeconfig)},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return configMaps.Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
	}
	return info, err
}

// discover returns the certificate authorities of the invitation's server, in PEM. The server is not verified yet, so the request
// carries no credential.
func (i Invitation) discover(ctx context.Context) ([]byte, error) {
	config := agentcredential.Credential{Server: i.Server, ProxyURL: i.ProxyURL}.Config()
	config.Timeout, config.Insecure = requestTimeout, true
	stranger, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("--server: %w", err)
	}
	info, err := stranger.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("the host at %s does not show %s to anonymous users: check --server, or use --service-account", i.Server, bootstrapapi.ConfigMapClusterInfo)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s from the host at %s: %w", bootstrapapi.ConfigMapClusterInfo, i.Server, hubconfig.Cause(err))
	}
	return i.verify(info)
}

// verify checks that the token signed info, and that an authority in it matches a pinned hash. It returns only the pinned
// authorities: anyone else who knows the token could have added their own.
func (i Invitation) verify(info *corev1.ConfigMap) ([]byte, error) {
	id, secret, err := tokens.ParseToken(i.Token)
	if err != nil { // err quotes the token, so it is not shown
		return nil, errors.New("--token must be as `skein token create` printed it: 6 letters and digits, a dot, and 16 more")
	}
	signature, signed := info.Data[bootstrapapi.JWSSignatureKeyPrefix+id]
	if !signed {
		return nil, fmt.Errorf("the host does not know the token %s: it has expired or been deleted, so ask for another", id)
	}
	if !jws.DetachedTokenIsValid(signature, info.Data[bootstrapapi.KubeConfigKey], id, secret) {
		return nil, fmt.Errorf("%s is not signed by this token: check --token and --server", bootstrapapi.ConfigMapClusterInfo)
	}
	authorities, err := authoritiesIn(info)
	if err != nil {
		return nil, err
	}
	authorities = slices.DeleteFunc(authorities, func(authority *x509.Certificate) bool {
		return !slices.ContainsFunc(i.CAHashes, func(hash string) bool { return strings.EqualFold(hash, caHash(authority)) })
	})
	if len(authorities) == 0 {
		return nil, errors.New("the host's certificate authority does not match --ca-cert-hash: check it and --server, for this may be an impostor")
	}
	return certutil.EncodeCertificates(authorities...)
}

func authoritiesIn(info *corev1.ConfigMap) ([]*x509.Certificate, error) {
	var bundle []byte
	if config, err := clientcmd.Load([]byte(info.Data[bootstrapapi.KubeConfigKey])); err == nil {
		for _, cluster := range config.Clusters {
			bundle = append(bundle, cluster.CertificateAuthorityData...)
		}
	}
	authorities, err := certutil.ParseCertsPEM(bundle)
	if err != nil {
		return nil, fmt.Errorf("the host's %s has no kubeconfig with a certificate authority", bootstrapapi.ConfigMapClusterInfo)
	}
	return authorities, nil
}

// caHash has the form of kubeadm's, so that the same tools can check it.
func caHash(authority *x509.Certificate) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(authority.RawSubjectPublicKeyInfo))
}
