package schedule

import (
	"container/heap"
	"math"
	"math/bits"
)

// party is a cluster in the vocabulary of apportionment methods, in which the replicas are seats.
type party struct {
	weight int64
	seats  int64 // its minimum at first, then what it won
	max    int64
	order  int // breaks the last ties: the lowest wins
}

// apportion raises the parties' seats to total by the Sainte-Laguë method: each seat in turn goes to the
// largest weight/(2×seats+1) that is below its max. The bounds must allow it, and total must fit an int32.
func apportion(parties []party, total int64) {
	skipAhead(parties, total)
	open := make(contest, 0, len(parties))
	for i := range parties {
		p := &parties[i]
		total -= p.seats
		if p.seats < p.max {
			open = append(open, p)
		}
	}
	heap.Init(&open)
	for ; total > 0; total-- {
		p := open[0]
		p.seats++
		if p.seats < p.max {
			heap.Fix(&open, 0)
		} else {
			heap.Pop(&open)
		}
	}
}

// skipAhead hands out all but about one seat per party at once, so that the time does not grow with total.
// The method equals rounding weight×scale for the right scale, which bisection comes close to.
// It then backs off by far more than floating point can err, and leaves close calls to exact arithmetic.
func skipAhead(parties []party, total int64) {
	seatsAt := func(p *party, scale float64) int64 {
		if seats := float64(p.weight)*scale + 0.5; seats < float64(p.max) {
			return max(p.seats, int64(seats))
		}
		return p.max
	}
	leftAt := func(scale float64) int64 {
		left := total
		for i := range parties {
			left -= seatsAt(&parties[i], scale)
		}
		return left
	}

	low, high := 0x1p-65, 0x1p32 // at which no weight wins a seat, and any weight wins them all
	left := leftAt(low)
	for step := 0; step < 64 && left > int64(len(parties)); step++ {
		middle := math.Sqrt(low * high)
		if l := leftAt(middle); l >= 0 {
			low, left = middle, l
		} else {
			high = middle
		}
	}
	for i := range parties {
		parties[i].seats = seatsAt(&parties[i], low*(1-1e-12))
	}
}

// contest is a heap of parties, with the winner of the next seat on top.
type contest []*party

func (c contest) Less(i, j int) bool {
	a, b := c[i], c[j]
	// The quotients are compared by cross-multiplying, in 128 bits.
	aHigh, aLow := bits.Mul64(uint64(a.weight), uint64(2*b.seats+1))
	bHigh, bLow := bits.Mul64(uint64(b.weight), uint64(2*a.seats+1))
	switch {
	case aHigh != bHigh:
		return aHigh > bHigh
	case aLow != bLow:
		return aLow > bLow
	case a.seats != b.seats:
		return a.seats < b.seats
	default:
		return a.order < b.order
	}
}

func (c contest) Len() int      { return len(c) }
func (c contest) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *contest) Push(p any)   { *c = append(*c, p.(*party)) }

func (c *contest) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
