package hubcache

import (
	"context"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
)

// newBroadcaster returns a broadcaster that throttles only repeats of one message. By default all Events of an object share one
// rate limit. The Events about every copy in a member are recorded on its Cluster, so the default could drop important ones, such
// as the list of what an unjoin left behind.
func newBroadcaster(ctx context.Context) record.EventBroadcaster {
	return record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		MaxEvents:   math.MaxInt,
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason + e.Message },
	}))
}
