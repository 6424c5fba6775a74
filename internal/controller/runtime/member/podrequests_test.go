package member

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func pod(id int, node string, millicores int64) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(millicores, resource.DecimalSI)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprintf("%036d", id))},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func sums(l *podRequests) string {
	demand := l.demand()
	for _, pods := range demand.Waiting {
		demand.ByNode[fmt.Sprint(pods.Count, " waiting")] = pods.Requirements.ResourceRequest
	}
	text, _ := json.Marshal(demand.ByNode)
	return string(text)
}

func TestTheSumsFollowThePodsAndOnlyAChangeIsAnnounced(t *testing.T) {
	changes := 0
	l := newPodRequests(func() { changes++ })
	check := func(err error, want string, wantChanges int) {
		t.Helper()
		if got := sums(l); err != nil || got != want || changes != wantChanges {
			t.Fatalf("got %s after %d changes, %v; want %s after %d", got, changes, err, want, wantChanges)
		}
	}
	check(l.Replace([]any{pod(1, "a", 100), entryOf(pod(2, "", 250))}, ""), `{"1 waiting":{"cpu":"250m","pods":"1"},"a":{"cpu":"100m","pods":"1"}}`, 0)
	check(l.Update(pod(2, "a", 250)), `{"a":{"cpu":"350m","pods":"2"}}`, 1)
	check(l.Update(pod(2, "a", 250)), `{"a":{"cpu":"350m","pods":"2"}}`, 1)
	check(l.Delete(pod(1, "a", 999)), `{"a":{"cpu":"250m","pods":"1"}}`, 2)
	check(l.Delete(pod(1, "a", 100)), `{"a":{"cpu":"250m","pods":"1"}}`, 2)
	check(l.Replace(nil, ""), `{}`, 3)
}

func TestWaitingPodsAreCountedByWhatTheyAskOfANode(t *testing.T) {
	picky := pod(3, "", 100)
	picky.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	l := newPodRequests(func() {})
	if err := l.Replace([]any{pod(1, "", 100), pod(2, "", 100), picky}, ""); err != nil {
		t.Fatal(err)
	}
	waiting := l.demand().Waiting
	if len(waiting) != 2 {
		t.Fatalf("got %+v", waiting)
	}
	for _, pods := range waiting {
		if claim := pods.Requirements.NodeClaim; claim == nil && pods.Count != 2 || claim != nil && (pods.Count != 1 || claim.NodeSelector["disk"] != "ssd") {
			t.Errorf("got %+v", pods)
		}
	}
}

func TestAMemberThatCannotStreamIsListedInPages(t *testing.T) {
	const pods = 2*podsPerPage + 1
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if query.Has("watch") || query.Get("limit") != strconv.Itoa(podsPerPage) || query.Has("resourceVersion") {
			http.Error(w, "only pages are served", http.StatusUnprocessableEntity)
			return
		}
		page := corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7"}}
		next, _ := strconv.Atoi(query.Get("continue"))
		for ; next < pods && len(page.Items) < podsPerPage; next++ {
			page.Items = append(page.Items, *pod(next, "a", 1))
		}
		if next < pods {
			page.Continue = strconv.Itoa(next)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(page)
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), syncTimeout)
	defer cancel()

	m := &Member{typed: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), lifetime: ctx, events: &Events{}}
	l := m.watchPods()
	select {
	case <-l.synced:
	case <-ctx.Done():
	}
	if got, want := sums(l.podRequests), `{"a":{"cpu":"501m","pods":"501"}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// BenchmarkMemoryPerPod reports the heap that stays in use for 50,000 pods of 200 sizes on 500 nodes.
func BenchmarkMemoryPerPod(b *testing.B) {
	const pods = 50_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before, l := heap(), newPodRequests(nil)
		entries := make([]any, pods)
		for i := range entries {
			entries[i] = entryOf(pod(i, fmt.Sprint("node-", i%500), int64(1+i%200)))
		}
		if err := l.Replace(entries, ""); err != nil {
			b.Fatal(err)
		}
		clear(entries)
		b.ReportMetric((heap()-before)/pods, "B/pod")
		runtime.KeepAlive(l)
	}
}
