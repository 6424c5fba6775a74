//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	apiregistrationclient "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// upgradeServer runs `skein init`, and plays the kubelet: once the Deployment has the new image, it replaces the process.
func (f fleet) upgradeServer(t *testing.T) {
	f.routeNewGroups(t)
	initialized := make(chan error, 1)
	go func() {
		out, err := f.try(t.Context(), "host", newSkein, "init", "--image", newImage, "--timeout", commandTimeout.String())
		if err == nil && !strings.Contains(out, "upgraded and ready") {
			err = fmt.Errorf("skein init says %q", out)
		}
		initialized <- err
	}()
	expect.Eventually(t, patience, func() error {
		if len(initialized) > 0 {
			expect.NoError(t, <-initialized)
			t.Fatal("skein init says that all is ready, while the old server runs")
		}
		if got := f.run(t, "host", kubectl, "get", "-n", "skein-system", "deployment/skein-apiserver", "-o", "jsonpath={"+image+"}"); got != newImage {
			return fmt.Errorf("the API server's image is %s", got)
		}
		return nil
	})
	f.demo(t, oldSkein, "stop", "hub-apiserver")
	f.install(t, newSkein)
	f.demo(t, newSkein, "start", "hub-apiserver")
	expect.NoError(t, <-initialized)
}

// routeNewGroups gives the APIServices that the upgrade adds the demo's port beforehand. Without one, the host would call whatever
// has port 443 on this machine.
func (f fleet) routeNewGroups(t *testing.T) {
	services := apiregistrationclient.NewForConfigOrDie(f.config(t, "host")).APIServices()
	routed, err := services.Get(t.Context(), "v1alpha1.fleet.skein.dev", metav1.GetOptions{})
	expect.NoError(t, err)
	planned := yaml.NewYAMLToJSONDecoder(strings.NewReader(f.run(t, "host", newSkein, "init", "--image", newImage, "--dry-run=server", "-o", "yaml")))
	for {
		var object unstructured.Unstructured
		err := planned.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		expect.NoError(t, err)
		if object.GetKind() != "APIService" {
			continue
		}
		var service apiregistrationv1.APIService
		expect.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service))
		service.Spec.Service.Port = routed.Spec.Service.Port
		if _, err := services.Create(t.Context(), &service, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			expect.NoError(t, err)
		}
	}
}

func (f fleet) registerAgain(t *testing.T) {
	invitation := strings.Fields(f.run(t, "host", newSkein, "token", "create", pullMember))[1:]
	f.run(t, "host", newSkein, append(invitation, "--cluster-kubeconfig", f.kubeconfig(pullMember), "--image", newImage, "--wait=false")...)
}

// upgradeAgent does as the changelog says, and replaces the agent's process.
func (f fleet) upgradeAgent(t *testing.T) {
	f.registerAgain(t)
	// The agent stays in kube-system, where only the released demo looks for it. That starts the installed program, which is new.
	f.await(t, pullMember, "kube-system", "deployments", ".items[*]"+image, newImage)
	f.demo(t, oldSkein, "stop", pullMember+"-agent")
	f.demo(t, oldSkein, "start", pullMember+"-agent")
	// Only a new agent opens the tunnel.
	expect.Eventually(t, patience, func() error {
		_, err := f.try(t.Context(), "fleet", newSkein, "logs", "toolbox", "-n", "shop", "--clusters", pullMember)
		return err
	})
}
