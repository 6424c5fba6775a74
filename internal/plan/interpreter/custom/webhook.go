package custom

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

const maxResponseBytes = 4 << 20

var errNoAnswer = errors.New("it did not answer")

// webhook is a client of one server.
type webhook struct {
	url     string
	timeout time.Duration
	client  *http.Client
}

func newWebhook(stored *configv1alpha1.ResourceInterpreterWebhook) *webhook {
	w := stored.WithDefaults()
	address := ptr.Deref(w.ClientConfig.URL, "")
	if s := w.ClientConfig.Service; s != nil {
		address = fmt.Sprintf("https://%s.%s.svc:%d%s", s.Name, s.Namespace, *s.Port, ptr.Deref(s.Path, ""))
	}
	var roots *x509.CertPool // nil means the system's
	if len(w.ClientConfig.CABundle) > 0 {
		roots = x509.NewCertPool()
		roots.AppendCertsFromPEM(w.ClientConfig.CABundle)
	}
	timeout := time.Duration(*w.TimeoutSeconds) * time.Second
	return &webhook{url: address, timeout: timeout, client: &http.Client{
		Transport: &http.Transport{
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: 2 * timeout, // a handshake outlives the request that began it
			MaxIdleConnsPerHost: maxConcurrentCalls,
			IdleConnTimeout:     time.Minute,
		},
		// Do not follow redirects: a template must be sent only to the configured server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (w *webhook) interpret(ctx context.Context, r request) (*answer, error) {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	r.UID = uuid.NewUUID()
	response, err := w.post(ctx, &r)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%w within %v", errNoAnswer, w.timeout)
	case err != nil:
		return nil, err
	case response == nil || response.UID != r.UID:
		return nil, errors.New("it must answer with a response that has the request's uid")
	case !response.Successful:
		status := ptr.Deref(response.Status, configv1alpha1.RequestStatus{Message: "no reason given"})
		return nil, fmt.Errorf("it refused: %s (code %d)", status.Message, status.Code)
	}
	a := &answer{ResourceInterpreterResponse: *response}
	a.object, err = patched(r.Object.Raw, response)
	return a, err
}

func (w *webhook) post(ctx context.Context, r *request) (*configv1alpha1.ResourceInterpreterResponse, error) {
	sent := configv1alpha1.ResourceInterpreterContext{Request: r}
	sent.SetGroupVersionKind(configv1alpha1.SchemeGroupVersion.WithKind("ResourceInterpreterContext"))
	body, err := json.Marshal(sent)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "application/json")
	reply, err := w.client.Do(post)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered with HTTP status %d", reply.StatusCode)
	}
	if body, err = io.ReadAll(io.LimitReader(reply.Body, maxResponseBytes+1)); err != nil {
		return nil, err
	}
	if len(body) > maxResponseBytes {
		return nil, fmt.Errorf("its answer is larger than %d MiB", maxResponseBytes>>20)
	}
	var received configv1alpha1.ResourceInterpreterContext
	if err := utiljson.Unmarshal(body, &received); err != nil {
		return nil, fmt.Errorf("its answer is not a ResourceInterpreterContext: %w", err)
	}
	return received.Response, nil
}

func patched(object []byte, response *configv1alpha1.ResourceInterpreterResponse) ([]byte, error) {
	if len(response.Patch) == 0 {
		return object, nil
	}
	if ptr.Deref(response.PatchType, "") != configv1alpha1.PatchTypeJSONPatch {
		return nil, fmt.Errorf("its patchType must be %s", configv1alpha1.PatchTypeJSONPatch)
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	if err == nil {
		object, err = patch.ApplyWithOptions(object, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxResponseBytes})
	}
	if err != nil {
		return nil, fmt.Errorf("its patch does not apply: %w", err)
	}
	return object, nil
}
