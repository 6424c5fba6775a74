package rollout

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	testingclock "k8s.io/utils/clock/testing"

	"github.com/skein-dev/skein/internal/controller/runtime/loop"
	"github.com/skein-dev/skein/internal/controller/runtime/templatecache"
	"github.com/skein-dev/skein/internal/model/pending"
	"github.com/skein-dev/skein/internal/plan/interpreter"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestAFailureBlocksAPolicyOnceItHasLasted(t *testing.T) {
	clock := testingclock.NewFakePassiveClock(time.Unix(1e9, 0))
	r := &Reconciler{clock: clock}
	r.Loop = loop.New("blockage", 1, r.reconcile)
	full := errors.New("the store is full")
	for i, pass := range []struct {
		after time.Duration
		err   error
		want  string
	}{
		{0, templatecache.ErrUnknown, ""},
		{patience - time.Second, templatecache.ErrUnknown, ""},
		{time.Second, templatecache.ErrUnknown, "cannot be listed"},
		{0, full, "the store is full"},
		{0, nil, ""},
		{0, pending.Err, ""},
		{patience, pending.Err, ""},
		{patience, full, ""},
		{0, fmt.Errorf("herd goats: %w", interpreter.ErrCustomization), "herd goats"},
	} {
		clock.SetTime(clock.Now().Add(pass.after))
		if got := r.blockage(&fleetv1alpha1.RolloutPolicy{}, pass.err); !strings.Contains(got, pass.want) || (got == "") != (pass.want == "") {
			t.Errorf("pass %d: got %q, want %q", i, got, pass.want)
		}
	}
}
