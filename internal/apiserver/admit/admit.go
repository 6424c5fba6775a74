// Package admit has the admission plugins that both of Skein's servers run. They read the fleet and ask the host's authorizer.
// They write only fleet namespaces, their host namespaces, and the Leases that reserve clusters' IDs. What needs nothing but
// the object is elsewhere: defaults in pkg/apis, and validation in internal/validation.
package admit

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/kubernetes"
	corev1listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/apiserver/teams"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// Config is what the plugins need.
type Config struct {
	// Host is a client of the host, and HostAdmission runs its webhooks and policies.
	Host                 kubernetes.Interface
	HostAuthorizer       authorizer.UnconditionalAuthorizer
	HostAdmission        admission.Interface
	AdmitTemplatesOnHost bool

	// These are privileged clients of the fleet endpoint.
	Fleet      kubernetes.Interface
	Skein      versioned.Interface
	Metadata   metadata.Interface
	Namespaces corev1listers.NamespaceLister
	Tenants    *teams.Directory

	// Authorizer is the fleet endpoint's.
	Authorizer authorizer.UnconditionalAuthorizer
	FleetUID   types.UID
	// WarningBudget is the most time that computing warnings may add to a write.
	WarningBudget time.Duration
}

// New returns the chain of plugins.
func New(c Config) admission.Interface {
	writes := admission.NewHandler(admission.Create, admission.Update)
	tenants := tenantLabels{writes, c.Authorizer, c.Tenants}
	return admission.NewChainHandler(
		// First, so that no webhook can change what the others have set.
		hostAdmission{c.HostAdmission, c.AdmitTemplatesOnHost},
		confineAgents{admission.NewHandler(admission.Create, admission.Update, admission.Delete, admission.Connect)},
		deletionProtection{admission.NewHandler(admission.Delete)},
		runRecords{admission.NewHandler(admission.Delete), c.Skein.ClusterV1alpha1().Clusters()},
		deliverable{writes},
		mayOverride{writes, c.Authorizer},
		mayPropagate{writes, c.Authorizer},
		tenants,
		credentialUse{writes, c.HostAuthorizer},
		uniqueCluster{
			Handler:      admission.NewHandler(admission.Create, admission.Update, admission.Delete),
			clusters:     c.Skein.ClusterV1alpha1().Clusters(),
			reservations: c.Fleet.CoordinationV1().Leases(metav1.NamespaceDefault),
		},
		policyWarnings{writes, c.Authorizer, c.Fleet.Discovery(), c.Metadata, c.Skein, c.Tenants, c.WarningBudget},
		// Last, so that a refused object leaves no namespace behind.
		namespaces{
			Handler:   admission.NewHandler(admission.Create, admission.Delete),
			cache:     c.Namespaces,
			fleet:     c.Fleet.CoreV1().Namespaces(),
			host:      c.Host.CoreV1().Namespaces(),
			clusters:  c.Skein.ClusterV1alpha1().Clusters(),
			fleetUID:  c.FleetUID,
			mayCreate: tenants.mayCreate,
		},
	)
}

// hostAdmission runs the host's admission plugins on Skein's own kinds. By default it does not run them on templates, because a
// webhook would inject the host's sidecars into workloads that run elsewhere.
type hostAdmission struct {
	admission.Interface
	templates bool
}

func (h hostAdmission) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if mutator, ok := h.Interface.(admission.MutationInterface); ok && h.sees(a) {
		return mutator.Admit(ctx, a, o)
	}
	return nil
}

func (h hostAdmission) Validate(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if validator, ok := h.Interface.(admission.ValidationInterface); ok && h.sees(a) {
		return validator.Validate(ctx, a, o)
	}
	return nil
}

func (h hostAdmission) sees(a admission.Attributes) bool {
	group := a.GetResource().Group
	// The server's own writes, such as the namespace default, must not depend on a webhook.
	return authz.IsOwn(group) || h.templates && authz.IsTemplate(group) && a.GetUserInfo().GetName() != user.APIServerUser && !limitedOnHost(a)
}

// limitedOnHost reports whether the chart's admission policies would take a request for one to the host. They limit the controller
// there, and would keep it from emptying and finalizing the fleet's namespaces.
func limitedOnHost(a admission.Attributes) bool {
	limited := []string{"namespaces", "clusterroles", "clusterrolebindings", "rolebindings", "leases", "certificatesigningrequests"}
	return a.GetUserInfo().GetName() == hubconfig.ControllerUser && slices.Contains(limited, a.GetResource().Resource)
}
