// Package witness lets a client of Skein's API server learn that the store has not been restored between two moments. A restore
// needs every server process to end, so one that answers at both moments is proof.
package witness

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/informer"
)

const (
	header = "Skein-Server-Instance"
	// emptyList is cheap, since no Work is in that namespace, and its resourceVersion is the store's.
	emptyList = "/apis/work.karmada.io/v1alpha1/namespaces/default/works"
	timeout   = 30 * time.Second
)

// Announce adds to the answers of next a name that no other process has.
func Announce(next http.Handler) http.Handler {
	instance := rand.Text()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(header, instance)
		next.ServeHTTP(w, r)
	})
}

// New returns a witness that asks the fleet endpoint.
func New(fleet *rest.Config) (informer.Witness, error) {
	client, err := rest.HTTPClientFor(fleet)
	return func(ctx context.Context) (informer.Testimony, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, fleet.Host+emptyList, nil)
		if err != nil {
			return informer.Testimony{}, err
		}
		response, err := client.Do(request)
		if err != nil {
			return informer.Testimony{}, err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return informer.Testimony{}, fmt.Errorf("the server answers %s", response.Status)
		}
		var list metav1.PartialObjectMetadataList
		err = json.NewDecoder(response.Body).Decode(&list)
		return informer.Testimony{Process: response.Header.Get(header), Version: list.ResourceVersion}, err
	}, err
}
