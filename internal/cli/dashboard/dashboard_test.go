package dashboard

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/cli/explain"
	"github.com/skein-dev/skein/internal/cli/overview"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/render"
	"github.com/skein-dev/skein/internal/testing/overviewtest"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

const token = "OPENSESAME"

// A stage is a dashboard server that shows made-up objects.
type stage struct {
	*overview.Board
	*httptest.Server
	// suspended, while it is locked, keeps the server from sending events.
	suspended sync.RWMutex
	// answer, if set, is given in place of the usual explanation.
	answer atomic.Pointer[answer]
	// podAnswer, if set, is given in place of the usual pods. podRequests counts the requests for them.
	podAnswer   atomic.Pointer[podAnswer]
	podRequests atomic.Int32
}

func (s *stage) Latest() (*overview.Overview, <-chan struct{}) {
	s.suspended.RLock()
	defer s.suspended.RUnlock()
	return s.Board.Latest()
}

func newStage(t testing.TB, objects ...metav1.Object) *stage {
	return newStageOf(t, overview.Source{Server: "https://hub.example:6443"}, objects...)
}

func newStageOf(t testing.TB, source overview.Source, objects ...metav1.Object) *stage {
	s := &stage{Board: overview.NewBoard(source)}
	for _, obj := range objects {
		s.Put(obj)
	}
	s.Server = httptest.NewServer(NewHandler(s, token))
	t.Cleanup(s.Close)
	return s
}

// address is what `skein dashboard` prints.
func (s *stage) address() string { return s.URL + "/?token=" + token }

func (s *stage) Explain(_ context.Context, key template.Key) (*explain.Explanation, error) {
	if a := s.answer.Load(); a != nil {
		return a.explanation, a.err
	}
	if key.Name == "gone" {
		return nil, fmt.Errorf("%s is %w", key.Title(), explain.ErrNotFound)
	}
	if key.Name != "web" {
		return nil, errors.New("you may not get " + key.Title())
	}
	return &explain.Explanation{
		Template: policyv1alpha1.TemplateReference{APIVersion: "apps/v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name},
		Policy:   &policyv1alpha1.PolicyReference{Kind: "PropagationPolicy", Name: "storefront"}, Why: "it selects the template by name",
		Lost:    []explain.Rival{{Policy: policyv1alpha1.PolicyReference{Kind: "ClusterPropagationPolicy", Name: "everything"}, Why: "it has the lower priority"}},
		Binding: "web-deployment",
		Clusters: []explain.Cluster{
			{Name: "frankfurt", Chosen: true, Reason: "its weight is 3"},
			{Name: "oregon", Chosen: true, Reason: "its weight is 2", Overrides: []render.Applied{{Name: "mirror"}}},
			{Name: "paris", Chosen: true, Reason: "its weight is 1", Problems: []string{"Unhealthy: 0 of 2 replicas are ready"}},
			{Name: "tokyo", Reason: "it is not in staticWeightList"},
		},
	}, nil
}

func TestOnlyAReaderOnThisMachineWithTheTokenIsServed(t *testing.T) {
	handler := newStage(t, overviewtest.Sample(t)...).Config.Handler
	const web = "/api/explain?id=Deployment.apps/shop/web"
	for request, want := range map[string]int{
		"GET http://127.0.0.1:7546/?token=" + token:                     http.StatusOK,
		"GET http://localhost:9000" + web + "&token=" + token:           http.StatusOK,
		"GET http://[::1]:9000/page/main.js":                            http.StatusOK,
		"GET http://127.0.0.1/":                                         http.StatusUnauthorized,
		"GET http://127.0.0.1/api/events":                               http.StatusUnauthorized,
		"GET http://127.0.0.1/api/events?token=" + token[1:]:            http.StatusUnauthorized,
		"GET http://127.0.0.1" + web:                                    http.StatusUnauthorized,
		"GET http://127.0.0.1/api/pods?id=Pod/a/b":                      http.StatusUnauthorized,
		"GET http://rebound.example" + web + "&token=" + token:          http.StatusForbidden,
		"GET http://127.0.0.1.rebound.example/?token=" + token:          http.StatusForbidden,
		"POST http://127.0.0.1" + web + "&token=" + token:               http.StatusMethodNotAllowed,
		"DELETE http://127.0.0.1/?token=" + token:                       http.StatusMethodNotAllowed,
		"GET http://127.0.0.1/api/v1/secrets?token=" + token:            http.StatusNotFound,
		"GET http://127.0.0.1/api/explain?id=Pod/a/gone&token=" + token: http.StatusNotFound,
		"GET http://127.0.0.1/api/explain?id=web&token=" + token:        http.StatusBadRequest,
		"GET http://127.0.0.1/api/explain?id=Secret/a/b&token=" + token: http.StatusBadGateway,
	} {
		method, url, _ := strings.Cut(request, " ")
		got := httptest.NewRecorder()
		handler.ServeHTTP(got, httptest.NewRequest(method, url, nil))
		if got.Code != want || !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: got %d with %v, want %d", request, got.Code, got.Header(), want)
		}
		if body := got.Body.String(); strings.Contains(body, token) || want != http.StatusOK && strings.Contains(body, "frankfurt") {
			t.Errorf("%s gives away %s", request, body)
		}
	}
}

func TestThePageNamesNoOutsideAsset(t *testing.T) {
	outside := regexp.MustCompile(`(src=|href=|url\(|from |import )["']?(\w+:)?//`)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := files.ReadFile(path)
		if outside.Match(text) {
			t.Errorf("%s has %s", path, outside.Find(text))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEventsCarryEverythingOnceAndThenOnlyChanges(t *testing.T) {
	sample := overviewtest.Sample(t)
	s := newStage(t, sample...)
	response, err := s.Client().Get(s.URL + "/api/events?token=" + token)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	next := func() (patch overview.Patch) {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				if err := json.Unmarshal([]byte(data), &patch); err != nil || strings.Contains(data, overviewtest.SecretValue) {
					t.Fatalf("got %v and %s", err, data)
				}
				return patch
			}
		}
		t.Fatalf("the events ended: %v", lines.Err())
		return patch
	}
	if first := next(); first.Source == nil || len(first.Workloads.Put) != 6 || len(first.Clusters.Put) != 4 {
		t.Fatalf("got %+v", first)
	}

	if beat := next(); !beat.Empty() {
		t.Fatalf("got %+v in place of a heartbeat", beat)
	}

	const burst = 1000
	for replicas := range int32(burst) {
		b := overviewtest.Deployment("shop", "new")
		overviewtest.Place(b, "paris", replicas+1)
		s.Put(b)
	}
	for events, replicas := 1, int32(0); replicas != burst; events++ {
		patch := next()
		if patch.Empty() {
			continue // a heartbeat
		}
		if len(patch.Workloads.Put) != 1 || len(patch.Clusters.Put) > 1 || patch.Troubles.Put != nil || patch.Source != nil || events > burst/10 {
			t.Fatalf("event %d is %+v", events, patch)
		}
		replicas = patch.Workloads.Put[0].Replicas
	}
}

type answer struct {
	explanation *explain.Explanation
	err         error
}
