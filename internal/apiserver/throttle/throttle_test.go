package throttle

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestEachUserHasAnAllowanceButSkeinItselfHasNone(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(time.Now())
	guarded := New(5, clock).Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	wantServed := func(want int, name string, groups ...string) {
		t.Helper()
		served := 0
		for range 100 {
			w := httptest.NewRecorder()
			guarded.ServeHTTP(w, httptest.NewRequestWithContext(request.WithUser(t.Context(), &user.DefaultInfo{Name: name, Groups: groups}), http.MethodGet, "/", nil))
			if w.Code == http.StatusOK {
				served++
			} else if w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" {
				t.Fatalf("got %d with %v", w.Code, w.Header())
			}
		}
		if served != want {
			t.Errorf("%s was served %d times, want %d", name, served, want)
		}
	}
	wantServed(50, "busy")
	wantServed(50, "other")
	clock.SetTime(clock.Now().Add(2 * time.Second))
	wantServed(10, "busy")
	wantServed(100, "system:serviceaccount:skein-system:skein-controller", "system:serviceaccounts:skein-system")
	wantServed(100, "admin", user.SystemPrivilegedGroup)
}
