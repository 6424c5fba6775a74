package admit

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/storage"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// credentialUse lets only those who can read a Secret decide where its token is sent.
type credentialUse struct {
	*admission.Handler
	host authorizer.UnconditionalAuthorizer
}

func (c credentialUse) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	cluster, ok := a.GetObject().(*clusterv1alpha1.Cluster)
	if !ok {
		return nil
	}
	if old, ok := a.GetOldObject().(*clusterv1alpha1.Cluster); ok && equality.Semantic.DeepEqual(routeOf(old), routeOf(cluster)) {
		return nil
	}
	if err := c.check(ctx, a, "spec.secretRef", cluster.Spec.SecretRef); err != nil {
		return err
	}
	return c.check(ctx, a, "spec.impersonatorSecretRef", cluster.Spec.ImpersonatorSecretRef)
}

func (c credentialUse) check(ctx context.Context, a admission.Attributes, field string, ref *clusterv1alpha1.LocalSecretReference) error {
	if ref == nil {
		return nil
	}
	if ref.Name == storage.KeySecret {
		return admission.NewForbidden(a, fmt.Errorf("%s: %s is Skein's encryption key: name a Secret that contains the member's token", field, ref.Name))
	}
	decision, _, err := c.host.Authorize(ctx, authorizer.AttributesRecord{
		User: a.GetUserInfo(), Verb: "get", APIVersion: "v1", Resource: "secrets", Namespace: ref.Namespace, Name: ref.Name, ResourceRequest: true,
	})
	switch {
	case decision == authorizer.DecisionAllow:
		return nil
	case err != nil:
		return fmt.Errorf("asking the host who may read the Secret in %s: %w", field, err)
	}
	return admission.NewForbidden(a, fmt.Errorf("%s: to change where a token is sent, you need the right to get its Secret %s/%s on the host", field, ref.Namespace, ref.Name))
}

// routeOf returns the fields that say which tokens go where.
func routeOf(c *clusterv1alpha1.Cluster) clusterv1alpha1.ClusterSpec {
	return clusterv1alpha1.ClusterSpec{
		APIEndpoint: c.Spec.APIEndpoint, InsecureSkipTLSVerification: new(ptr.Deref(c.Spec.InsecureSkipTLSVerification, false)),
		ProxyURL: c.Spec.ProxyURL, ProxyHeader: c.Spec.ProxyHeader,
		SecretRef: c.Spec.SecretRef, ImpersonatorSecretRef: c.Spec.ImpersonatorSecretRef,
	}
}
