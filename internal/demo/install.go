package demo

import (
	"context"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/cli/install"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// image is never pulled.
const image = "registry.example/skein"

var applying = metav1.ApplyOptions{FieldManager: "skein-demo", Force: true}

const tokenLifetime = 10 * 365 * 24 * time.Hour

// install does what `skein init` does, and runs the processes that its Deployments ask for.
func (c cluster) install(ctx context.Context) error {
	_, host, err := c.connect()
	if err != nil {
		return err
	}
	if err := c.applyChart(ctx); err != nil {
		return err
	}
	// Without a binding in its own name, the admin would be known in members only as skein:administrator.
	admin := rbacv1ac.ClusterRoleBinding("skein-demo-admin").
		WithRoleRef(rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("ClusterRole").WithName("cluster-admin")).
		WithSubjects(rbacv1ac.Subject().WithKind(rbacv1.UserKind).WithName(adminName))
	if _, err := host.RbacV1().ClusterRoleBindings().Apply(ctx, admin, applying); err != nil {
		return err
	}
	if err := startAll(ctx, c.skein()); err != nil {
		return err
	}
	if err := c.awaitAggregation(ctx); err != nil {
		return err
	}
	if err := await(ctx, "the fleet's UID", c.recordFleet, c.skeinServer()); err != nil {
		return err
	}
	return await(ctx, "Skein's roles", func(ctx context.Context) error {
		return checkAggregated(ctx, host, "skein-view", "skein-edit", "skein-admin")
	}, c.controllerManager())
}

// writeAccountKubeconfig gives a process what the kubelet would give a pod of that ServiceAccount.
func (c cluster) writeAccountKubeconfig(ctx context.Context, path, namespace, account string) error {
	_, client, err := c.connect()
	if err != nil {
		return err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To(int64(tokenLifetime.Seconds()))}}
	issued, err := client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return c.writeKubeconfig(path, &clientcmdapi.AuthInfo{Token: issued.Status.Token})
}

// recordFleet notes the fleet's UID in the plan.
func (c cluster) recordFleet(ctx context.Context) error {
	config, _, err := c.connect()
	if err != nil {
		return err
	}
	skein, err := versioned.NewForConfig(config)
	if err != nil {
		return err
	}
	fleet, err := skein.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return err
	}
	c.Fleet = fleet.UID
	return c.save()
}

func (c cluster) applyChart(ctx context.Context) error {
	host, err := c.asHost()
	if err != nil {
		return err
	}
	options := install.Options{Image: image, Set: []string{"pull.enabled=true", "hostObjects.kinds=[deployments.apps, configmaps, secrets]"}}
	if c.HA {
		options.Values = c.storeValues()
	}
	plan, err := host.Plan(ctx, options)
	if err != nil {
		return err
	}
	if err := host.Apply(ctx, plan); err != nil || !c.HA {
		return err
	}
	return c.applyStoreSecret(ctx)
}

func (c cluster) asHost() (*install.Host, error) {
	config, _, err := c.connect()
	if err != nil {
		return nil, err
	}
	return install.Connect(config)
}
