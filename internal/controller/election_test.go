package controller

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/skein-dev/skein/internal/controller/runtime/sharding"
)

func TestALeaseLastsWholeSeconds(t *testing.T) {
	for duration, valid := range map[time.Duration]bool{15 * time.Second: true, time.Second: true, 1900 * time.Millisecond: false, 0: false, -time.Second: false} {
		if err := (&election{duration}).validate(); (err == nil) != valid {
			t.Errorf("a duration of %s gives %v", duration, err)
		}
	}
}

func TestTheLogSaysWhyATermEnded(t *testing.T) {
	const leaseDuration = 15 * time.Second
	for _, c := range []struct {
		want string
		// cause cancels the candidacy, and renew stands in for the host at the first renewal and all that follow.
		cause error
		renew func() error
	}{
		{want: "the process is stopping", cause: context.Canceled},
		{want: errCutOff.Error(), cause: errCutOff},
		{want: errNotRenewed.Error(), renew: func() error { return errors.New("the host is down") }},
		{want: errNotRenewed.Error(), renew: func() error { time.Sleep(leaseDuration); return nil }},
	} {
		synctest.Test(t, func(t *testing.T) {
			logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
			ctx, cancel := context.WithCancelCause(klog.NewContext(t.Context(), logger))
			defer cancel(nil)
			var leading atomic.Bool
			host := fake.NewClientset()
			host.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
				if !leading.Load() || c.renew == nil {
					return false, nil, nil
				}
				err := c.renew()
				return err != nil, nil, err
			})
			err := (&election{leaseDuration}).serveTerm(ctx, host.CoordinationV1(), sharding.NewCandidate("me", nil), func(ctx context.Context, _ *sharding.Term) {
				leading.Store(true)
				if c.cause != nil {
					cancel(c.cause)
				}
				<-ctx.Done()
			})
			if log := logger.GetSink().(ktesting.Underlier).GetBuffer().String(); err != nil || !strings.Contains(log, `reason="`+c.want) {
				t.Errorf("got %v, and want %q in:\n%s", err, c.want, log)
			}
		})
	}
}
