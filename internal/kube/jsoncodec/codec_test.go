package jsoncodec_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/jsoncodec"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
	workclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha1"
)

const (
	work = `{"kind":"Work","apiVersion":"work.karmada.io/v1alpha1","metadata":{"name":"a","generation":9007199254740993},` +
		`"spec":{"workload":{"manifests":[{"apiVersion":"v1","kind":"ConfigMap","data":{"\",\"object\":":"}\n"}}]}}}`
	kindLast = `{"metadata":{"name":"b","labels":{"kind":"Other"}},"apiVersion":"work.karmada.io/v1alpha1","kind":"Work"}`
	gone     = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}`
	stream   = `{"type":"ADDED","object":` + work + "}\n" + `{"type":"MODIFIED","object":` + kindLast + "}" +
		`{ "object": ` + work + `, "type": "DELETED" }` + "\n" + `{"type":"ERROR","object":` + gone + "}\n"
)

var works = workv1alpha1.SchemeGroupVersion.WithResource("works")

func serve(t *testing.T, code int, body string) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func untyped(t *testing.T, config *rest.Config) dynamic.ResourceInterface {
	client, err := jsoncodec.Dynamic(config, http.DefaultClient)
	if err != nil {
		t.Fatal(err)
	}
	return client.Resource(works)
}

type watcher interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func events(t *testing.T, client watcher) (all []watch.Event) {
	w, err := client.Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for event := range w.ResultChan() {
		all = append(all, event)
	}
	return all
}

func TestAWatchYieldsWhatTheStandardClientsYield(t *testing.T) {
	config := serve(t, http.StatusOK, stream)
	group, err := jsoncodec.Group(config, scheme.Scheme, workv1alpha1.SchemeGroupVersion)
	if err != nil {
		t.Fatal(err)
	}
	for name, clients := range map[string][2]watcher{
		"typed":   {workclient.NewForConfigOrDie(config).Works(""), workclient.New(group).Works("")},
		"dynamic": {dynamic.NewForConfigOrDie(config).Resource(works), untyped(t, config)},
	} {
		want, got := events(t, clients[0]), events(t, clients[1])
		if diff := cmp.Diff(want, got); diff != "" || len(got) != 4 {
			t.Errorf("%s: %d events, -standard +ours:\n%s", name, len(got), diff)
		}
	}
}

func TestAListIsReadAsAList(t *testing.T) {
	body := `{"kind":"WorkList","apiVersion":"work.karmada.io/v1alpha1","metadata":{"resourceVersion":"7"},"items":[` + work + `]}`
	list, err := untyped(t, serve(t, http.StatusOK, body)).List(t.Context(), metav1.ListOptions{})
	if err != nil || list.GetResourceVersion() != "7" || len(list.Items) != 1 || list.Items[0].GetName() != "a" {
		t.Errorf("got %v, %v", list, err)
	}
}

func TestTheServersRefusalKeepsItsReason(t *testing.T) {
	_, err := untyped(t, serve(t, http.StatusGone, gone)).Get(t.Context(), "a", metav1.GetOptions{})
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerThatIsNoObjectIsNotQuoted(t *testing.T) {
	for _, body := range []string{`{"data":{"password":"hunter2"}}`, `{"kind":"Secret","data":"hunter2`, `["hunter2"]`} {
		_, err := untyped(t, serve(t, http.StatusOK, body)).Get(t.Context(), "a", metav1.GetOptions{})
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
