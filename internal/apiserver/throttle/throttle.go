// Package throttle limits how many requests a second one user may make. Flow control bounds only concurrent requests, so
// without this limit a client in a tight loop would churn the store and every member. It touches nothing.
package throttle

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/skein-dev/skein/internal/model/agent"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

const (
	// burstSeconds is how many seconds' worth of requests a user may make at once.
	burstSeconds = 10
	// maxUsers bounds the memory. A user who is forgotten has been quiet, and starts with a full burst.
	maxUsers = 10_000
)

var ownAccounts = serviceaccount.MakeNamespaceGroupName(fleetv1alpha1.SystemNamespace)

// A Throttle keeps one allowance for each user, whichever handlers it guards.
type Throttle struct {
	perSecond int
	clock     clock.PassiveClock

	mu    sync.Mutex
	users *lru.Cache
}

// New returns a throttle that allows each user that many requests a second.
func New(perSecond int, clock clock.PassiveClock) *Throttle {
	return &Throttle{perSecond: perSecond, clock: clock, users: lru.New(maxUsers)}
}

// Guard answers 429 to a user who is past the limit. It belongs after authentication.
func (t *Throttle) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, _ := request.UserFrom(r.Context())
		if exempt(who) || t.allowance(who.GetName()).AllowN(t.clock.Now(), 1) {
			next.ServeHTTP(w, r)
			return
		}
		refusal := apierrors.NewTooManyRequests(fmt.Sprintf(
			"%s makes more than %d requests a second: slow down, or raise the API server's --max-user-qps", who.GetName(), t.perSecond), 1)
		w.Header().Set("Retry-After", "1")
		responsewriters.WriteRawJSON(http.StatusTooManyRequests, responsewriters.ErrorToAPIStatus(refusal), w)
	})
}

// exempt is true for Skein's own processes, and for system:masters, which Kubernetes' flow control also exempts. It is true for
// unauthenticated users too: the kubelet's probes are anonymous, and other anonymous callers must not use up their allowance.
func exempt(who user.Info) bool {
	_, isAgent := agent.ClusterOf(who.GetName())
	return isAgent || slices.ContainsFunc(who.GetGroups(), func(group string) bool {
		return group == ownAccounts || group == user.SystemPrivilegedGroup || group == user.AllUnauthenticated
	})
}

func (t *Throttle) allowance(name string) *rate.Limiter {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known, ok := t.users.Get(name); ok {
		return known.(*rate.Limiter)
	}
	limiter := rate.NewLimiter(rate.Limit(t.perSecond), burstSeconds*t.perSecond)
	t.users.Add(name, limiter)
	return limiter
}
