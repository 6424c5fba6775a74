package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/model/template"
)

// A podAnswer is what the fleet endpoint says to a list of a namespace's pods.
type podAnswer struct {
	rows     []metav1.TableRow
	warnings []string
	err      error
}

// podRow makes the row of a pod, whose owner is given as APIVERSION KIND NAME.
func podRow(name, owner, ready, state string) metav1.TableRow {
	pod := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if words := strings.Fields(owner); len(words) > 0 {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: words[0], Kind: words[1], Name: words[2], Controller: new(true)}}
		pod.Labels = map[string]string{"fleet.skein.dev/cluster": name[strings.LastIndex(name, ".")+1:], "pod-template-hash": "5d8f"}
	}
	raw, _ := json.Marshal(pod) // Metadata always encodes.
	return metav1.TableRow{Cells: []any{name, ready, state, "3 (2m ago)", "41m"}, Object: runtime.RawExtension{Raw: raw}}
}

const webSet = "apps/v1 ReplicaSet web-5d8f"

var (
	usualPods = &podAnswer{rows: []metav1.TableRow{
		podRow("web-a.frankfurt", webSet, "1/1", "Running"),
		podRow("web-b.oregon", webSet, "0/1", "Init:0/2"),
		podRow("web-c.paris", webSet, "0/1", "CrashLoopBackOff"),
		podRow("web-d.paris", webSet, "1/2", "Running"),
		podRow("web-admin-a.paris", "apps/v1 ReplicaSet web-admin-5d8f", "1/1", "Running"),
		podRow("web-0.paris", "apps/v1 StatefulSet web", "1/1", "Running"),
		podRow("web-1.paris", "apps.kruise.io/v1beta1 StatefulSet web", "1/1", "Running"),
		podRow("web", "", "0/1", "Completed"),
	}}
	podsForbidden = &podAnswer{err: apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("ann cannot list them"))}
)

func manyPods() *podAnswer {
	a := &podAnswer{}
	for i := range 1500 {
		a.rows = append(a.rows, podRow(fmt.Sprintf("web-%04d.oregon", i), webSet, "1/1", "Running"))
	}
	a.rows = append(a.rows, podRow("web-last.tokyo", webSet, "0/1", "OOMKilled"))
	return a
}

func (s *stage) Pods(_ context.Context, key template.Key) (*overview.Pods, error) {
	s.podRequests.Add(1)
	a := s.podAnswer.Load()
	if a == nil {
		a = usualPods
	}
	if a.err != nil {
		return nil, a.err
	}
	columns := []metav1.TableColumnDefinition{{Name: "Name"}, {Name: "Ready"}, {Name: "Status"}, {Name: "Restarts"}, {Name: "Age"}}
	return overview.PodsOf(key, &metav1.Table{ColumnDefinitions: columns, Rows: a.rows}, a.warnings)
}

func (s *stage) askForPods(id string) *httptest.ResponseRecorder {
	got := httptest.NewRecorder()
	s.Config.Handler.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "http://127.0.0.1/api/pods?token="+token+"&id="+id, nil))
	return got
}

func (s *stage) podsOf(t *testing.T, id string) (pods overview.Pods) {
	t.Helper()
	got := s.askForPods(id)
	if err := json.Unmarshal(got.Body.Bytes(), &pods); err != nil {
		t.Fatalf("%s: got %d %s", id, got.Code, got.Body)
	}
	return pods
}

func TestAWorkloadHasItsOwnPodsWithTroublesFirst(t *testing.T) {
	s := newStage(t)
	for id, want := range map[string]string{
		"Deployment.apps/shop/web":            "web-c.paris=Warning web-d.paris=Warning web-b.oregon=Info web-a.frankfurt=OK",
		"StatefulSet.apps/shop/web":           "web-0.paris=OK",
		"StatefulSet.apps.kruise.io/shop/web": "web-1.paris=OK",
		"Pod/shop/web":                        "web=OK",
		"Job.batch/shop/web":                  "",
	} {
		var got []string
		for _, pod := range s.podsOf(t, id).Rows {
			got = append(got, fmt.Sprint(pod.Name, "=", pod.Severity))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has %q, want %s", id, got, want)
		}
	}

	s.podAnswer.Store(manyPods())
	want := overview.Pod{Name: "web-last.tokyo", Cluster: "tokyo", Severity: overview.Warning, State: "OOMKilled", Ready: "0/1", Restarts: "3 (2m ago)", Age: "41m"}
	if got := s.podsOf(t, "Deployment.apps/shop/web"); got.Total != 1501 || len(got.Rows) != overview.MaxPods || got.Rows[0] != want {
		t.Errorf("got %d of %d, beginning with %+v", len(got.Rows), got.Total, got.Rows[0])
	}
}

func TestPodsThatCannotBeReadAreNotAnEmptyList(t *testing.T) {
	s := newStage(t)
	for _, tc := range []struct {
		answer *podAnswer
		code   int
		text   string
	}{
		{&podAnswer{warnings: []string{"paris is silent"}}, http.StatusOK, `"warnings":["paris is silent"]`},
		{podsForbidden, http.StatusForbidden, "ann cannot list them"},
		{&podAnswer{err: errors.New("the hub is away")}, http.StatusBadGateway, "the hub is away"},
	} {
		s.podAnswer.Store(tc.answer)
		if got := s.askForPods("Deployment.apps/shop/web"); got.Code != tc.code || !strings.Contains(got.Body.String(), tc.text) {
			t.Errorf("got %d %s, want %d %s", got.Code, got.Body, tc.code, tc.text)
		}
	}
}

func TestTheHubIsNotAskedForThePodsOfWhatHasNone(t *testing.T) {
	s := newStage(t)
	for id, want := range map[string]int{"Secret/shop/web": http.StatusNoContent, "Widget.example.com//web": http.StatusNoContent, "web": http.StatusBadRequest} {
		if got := s.askForPods(id); got.Code != want || s.podRequests.Load() > 0 {
			t.Errorf("%s: got %d after %d requests, want %d", id, got.Code, s.podRequests.Load(), want)
		}
	}
}
