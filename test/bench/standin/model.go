package standin

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/apicatalog"
)

// model is the real API server that stand-ins resemble. It is asked each question once.
type model struct {
	host   string
	http   *http.Client
	client rest.Interface
	kinds  map[schema.GroupVersionResource]string
	nodes  []*Object

	mu       sync.Mutex
	answers  map[question]answer
	outcomes map[string]*Object // by kind and spec
}

type (
	question struct{ path, accept string }
	answer   struct {
		code        int
		contentType string
		tag         string
		body        []byte
	}
)

func newModel(ctx context.Context, config *rest.Config) (*model, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	apis, err := apicatalog.Discover(ctx, client)
	if err != nil {
		return nil, err
	}
	m := &model{
		host: config.Host, http: httpClient, client: client.RESTClient(),
		kinds: map[schema.GroupVersionResource]string{}, answers: map[question]answer{}, outcomes: map[string]*Object{},
	}
	for _, resource := range apis.All() {
		m.kinds[resource.GroupVersionResource] = resource.Kind
	}
	body, err := m.client.Get().AbsPath("/api/v1/nodes").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var nodes list
	err = json.Unmarshal(body, &nodes)
	m.nodes = nodes.Items
	return m, err
}

// replay answers a request for a path that is no resource, such as /readyz or /apis, as the model did.
func (m *model) replay(w http.ResponseWriter, r *http.Request) error {
	a, err := m.ask(r.Context(), question{r.URL.Path, r.Header.Get("Accept")})
	if err != nil {
		return err
	}
	if a.tag != "" {
		w.Header().Set("ETag", a.tag)
		if r.Header.Get("If-None-Match") == a.tag {
			w.WriteHeader(http.StatusNotModified)
			return nil
		}
	}
	w.Header().Set("Content-Type", a.contentType)
	w.WriteHeader(a.code)
	_, err = w.Write(a.body)
	return err
}

func (m *model) ask(ctx context.Context, q question) (answer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a, known := m.answers[q]; known {
		return a, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.host+q.path, nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Accept", q.accept)
	response, err := m.http.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{}, err
	}
	m.answers[q] = answer{response.StatusCode, response.Header.Get("Content-Type"), response.Header.Get("ETag"), body}
	return m.answers[q], nil
}

// outcomeOf returns what the model makes of the first object with that spec, in a dry run of its apply.
func (m *model) outcomeOf(ctx context.Context, path, manager string, sent Object) (*Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := sent.Kind + string(sent.Spec)
	if outcome := m.outcomes[key]; outcome != nil {
		return outcome, nil
	}
	sent.UID, sent.ResourceVersion = "", ""
	body, err := json.Marshal(sent)
	if err != nil {
		return nil, err
	}
	body, err = m.client.Patch(types.ApplyYAMLPatchType).AbsPath(path).Body(body).
		Param("dryRun", metav1.DryRunAll).Param("fieldManager", manager).Param("force", "true").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	outcome := &Object{}
	if err := json.Unmarshal(body, outcome); err != nil {
		return nil, err
	}
	m.outcomes[key] = outcome
	return outcome, nil
}
