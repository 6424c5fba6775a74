package members

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/warning"

	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

const (
	// Patience is how long a list waits for a member. It leaves room for the answer within two seconds.
	Patience = 1800 * time.Millisecond
	// maxWarnings is how many members get a warning of their own. The rest share one.
	maxWarnings = 5
)

var errSlow = errors.New("it has not answered in time")

// Failures has, by cluster, why a member gave no answer.
type Failures map[string]error

// Ask calls ask for all clusters at once, and waits for at most patience.
func Ask[T any](ctx context.Context, patience time.Duration, clusters []string, ask func(ctx context.Context, cluster string) (T, error)) (map[string]T, Failures) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	type reply struct {
		cluster string
		answer  T
		err     error
	}
	replies, answers, failures := make(chan reply, len(clusters)), map[string]T{}, Failures{}
	for _, cluster := range clusters {
		failures[cluster] = errSlow
		go func() {
			answer, err := ask(ctx, cluster)
			replies <- reply{cluster, answer, err}
		}()
	}
	for range clusters {
		select {
		case <-ctx.Done():
			return answers, failures
		case r := <-replies:
			if r.err == nil {
				answers[r.cluster] = r.answer
				delete(failures, r.cluster)
			} else if ctx.Err() == nil {
				failures[r.cluster] = hubconfig.Cause(r.err)
			}
		}
	}
	return answers, failures
}

// Warn names the members in warnings on the answer to a request. what is that which is missing, such as "pods".
func (f Failures) Warn(ctx context.Context, what string) {
	clusters := slices.Sorted(maps.Keys(f))
	for i, cluster := range clusters {
		if i == maxWarnings {
			warning.AddWarning(ctx, "", fmt.Sprintf("nor are those of %d more clusters: %s", len(clusters)-i, strings.Join(clusters[i:], ", ")))
			return
		}
		// A header is one line.
		cause := strings.Join(strings.Fields(withoutAddress(f[cluster]).Error()), " ")
		warning.AddWarning(ctx, "", fmt.Sprintf("the %s of cluster %s are not known at present: %s", what, cluster, cause))
	}
}

// Err returns the failure of the first member by name, or nil if all have answered.
func (f Failures) Err() error {
	if len(f) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(f)))
	return Unavailable(first, f[first])
}
