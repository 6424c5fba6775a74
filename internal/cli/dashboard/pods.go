package dashboard

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/skein-dev/skein/internal/plan/podview"
)

const podsTimeout = 30 * time.Second

// pods answers with an overview.Pods or, without asking the hub, with no content for a kind that has no pods.
func (s server) pods(w http.ResponseWriter, r *http.Request) {
	key, ok := requestedKey(w, r)
	if !ok {
		return
	}
	if key.Namespace == "" || !podview.MayOwnPods(key.GroupKind()) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), podsTimeout)
	defer cancel()
	switch pods, err := s.source.Pods(ctx, key); {
	case apierrors.IsForbidden(err):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(pods) // it fails only if the browser has gone
	}
}
