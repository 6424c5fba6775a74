package install

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestAFailedUpgradeIsUndoneUnlessTheFormatWasRaised(t *testing.T) {
	const rollbackUntil = "fleet.skein.dev/rollback-until"
	object := func(apiVersion, kind, name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name}}}
	}
	for name, c := range map[string]struct {
		raised, says, writes string
		forbidden            bool
	}{
		"raised by an earlier upgrade": {"2 monday", "could not be undone: deleting Deployment", "patch deployments, delete deployments", true},
		"raised by this one":           {"3 tuesday", "the new version stays, because the new server has raised the storage format to 3", "patch deployments, patch configmaps", false},
	} {
		t.Run(name, func(t *testing.T) {
			record := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: "skein-store-used", Annotations: map[string]string{"fleet.skein.dev/format-raised": "2 monday", rollbackUntil: "2999-01-01T00:00:00Z"},
			}}
			objects := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
			h := &Host{client: fake.NewClientset(record), dynamic: objects}
			var writes []string
			objects.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
				if action.GetVerb() == "get" {
					return false, nil, nil
				}
				writes = append(writes, action.GetVerb()+" "+action.GetResource().Resource)
				if action.GetVerb() == "delete" {
					return true, nil, errors.New("the test ends here")
				}
				return true, &unstructured.Unstructured{}, nil
			})

			// While the upgrade waits, the new server starts, and the user then interrupts.
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			plan := Plan{Objects: []*unstructured.Unstructured{object("apps/v1", "Deployment", Server), object("v1", "ConfigMap", recordName)}}
			err := h.Upgrade(ctx, plan, time.Minute, func(string) {
				if ctx.Err() != nil {
					return
				}
				defer interrupt()
				stored, err := h.secrets().Get(ctx, record.Name, metav1.GetOptions{})
				if err != nil || stored.Annotations[rollbackUntil] != "" {
					t.Fatalf("the new server finds %v, %v", stored, err)
				}
				stored.Annotations["fleet.skein.dev/format-raised"] = c.raised
				if _, err := h.secrets().Update(ctx, stored, metav1.UpdateOptions{}); err != nil {
					t.Fatal(err)
				}
			})
			if err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			if got := strings.Join(writes, ", "); got != c.writes {
				t.Errorf("the writes are %q, want %q", got, c.writes)
			}
			if stored, err := h.secrets().Get(t.Context(), record.Name, metav1.GetOptions{}); err != nil || metav1.HasAnnotation(stored.ObjectMeta, rollbackUntil) != c.forbidden {
				t.Errorf("the record is %v, %v", stored, err)
			}
		})
	}
}

func TestACheckOfPodsReadsEachThingOnce(t *testing.T) {
	host := fake.NewClientset(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Server},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}}},
		Status:     appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1},
	})
	if err := (&Host{client: host}).CheckPods(t.Context(), Server, time.Now()); err != nil || len(host.Actions()) != 2 {
		t.Errorf("got %v after the requests %v", err, host.Actions())
	}
}
