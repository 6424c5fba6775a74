package schedule

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// candidate is what one attempt knows of one cluster. Replicas are counted in int64, so that sums cannot overflow.
type candidate struct {
	cluster *clusterv1alpha1.Cluster
	index   int // in Input.Clusters, so also the order of names

	hasShare bool  // it has a share from the last scheduling
	favored  bool  // it has a share, and no rebalance is requested or its run has ended
	stored   int64 // the replicas of that share
	previous int64 // the same if it is favored, and otherwise 0
	tier     int   // 0 in the group itself, then 1, 2... in its overflow affinities

	weight   int64 // its static weight
	capacity int64 // how many replicas fit in addition to previous; computed only if needed
	min, max int64 // the bounds on a divided share

	// barrier is a NoSchedule or NoExecute taint that is not tolerated. An eligible cluster with one gains no replica.
	barrier *corev1.Taint

	avoided  bool // it has a PreferNoSchedule taint that is not tolerated
	eligible bool
	chosen   bool
	share    int64
	reason   reason
	// short is set if the attempt failed for lack of capacity, and this cluster has too little.
	short reason
}

// reason says why a candidate was or was not chosen. It is a function because most reasons are never read.
type reason func(*candidate) string

func because(text string) reason { return func(*candidate) string { return text } }

// rankByPreference is the usual order. Clusters that already have a share come first, which keeps a spread placement stable.
func rankByPreference(candidates []*candidate) {
	slices.SortFunc(candidates, func(a, b *candidate) int {
		if a.favored != b.favored {
			return trueFirst(a.favored, b.favored)
		}
		return compareMerit(a, b)
	})
}

// rankByCapacity is the fallback for when the preferred clusters cannot fit the replicas.
func rankByCapacity(candidates []*candidate) {
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(b.max, a.max) })
}

func compareMerit(a, b *candidate) int {
	switch {
	case a.tier != b.tier:
		return cmp.Compare(a.tier, b.tier)
	case a.avoided != b.avoided:
		return trueFirst(b.avoided, a.avoided)
	case a.weight != b.weight:
		return cmp.Compare(b.weight, a.weight)
	case a.capacity != b.capacity:
		return cmp.Compare(b.capacity, a.capacity)
	default:
		return cmp.Compare(a.index, b.index)
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func sum(candidates []*candidate, of func(*candidate) int64) (total int64) {
	for _, c := range candidates {
		total += of(c)
	}
	return total
}

func minOf(c *candidate) int64 { return c.min }
func maxOf(c *candidate) int64 { return c.max }

// baseOf is the share that a cluster starts from: its previous share, clamped to its bounds.
func baseOf(c *candidate) int64 { return min(max(c.previous, c.min), c.max) }
