package scheduler

import (
	"slices"
	"sort"
	"sync"

	"github.com/skein-dev/skein/internal/model/template"
)

// contention lets one template at a time take capacity, quota or a place in an affinity group. That right is called the turn. It
// goes to the template with the highest priority, and among equals to the first that asked. A waiting template blocks no worker:
// it is queued again when it gets the turn.
type contention struct {
	// wake queues a template that has been given the turn.
	wake func(template.Key)

	mu sync.Mutex
	// turn is the template that has the turn. If it is nil, no template is waiting either.
	turn *template.Key
	// waiting is sorted by falling priority, and has each template at most once. priorities has the priority of each waiting
	// template.
	waiting    []contender
	priorities map[template.Key]int
}

type contender struct {
	key      template.Key
	priority int
}

func newContention(wake func(template.Key)) *contention {
	return &contention{wake: wake, priorities: map[template.Key]int{}}
}

// hasTurn reports whether a template has the turn. Its reconciler must then call endTurn.
func (c *contention) hasTurn(key template.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.turn != nil && *c.turn == key
}

// request takes the turn if it is free, and reports whether it was. Otherwise the template is woken when it gets the turn.
func (c *contention) request(key template.Key, priority int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil {
		c.turn = &key
		return true
	}
	c.insert(contender{key, priority})
	return false
}

// enqueue adds templates to those that wait for the turn. Each is woken when it gets the turn.
func (c *contention) enqueue(contenders ...contender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, contender := range contenders {
		c.insert(contender)
	}
	if c.turn == nil {
		c.advance()
	}
}

// endTurn passes the turn on.
func (c *contention) endTurn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
}

func (c *contention) insert(next contender) {
	if priority, isWaiting := c.priorities[next.key]; isWaiting {
		if priority >= next.priority {
			return
		}
		c.waiting = slices.DeleteFunc(c.waiting, func(other contender) bool { return other.key == next.key })
	}
	c.priorities[next.key] = next.priority
	place := sort.Search(len(c.waiting), func(i int) bool { return c.waiting[i].priority < next.priority })
	c.waiting = slices.Insert(c.waiting, place, next)
}

func (c *contention) advance() {
	if len(c.waiting) == 0 {
		c.turn = nil
		return
	}
	key := c.waiting[0].key
	c.turn, c.waiting = &key, c.waiting[1:]
	delete(c.priorities, key)
	c.wake(key)
}
