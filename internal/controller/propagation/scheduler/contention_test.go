package scheduler

import (
	"slices"
	"testing"

	"github.com/skein-dev/skein/internal/model/template"
)

func TestTheTurnGoesToTheHighestPriorityAndThenToTheFirstThatAsked(t *testing.T) {
	var woken []string
	c := newContention(func(key template.Key) { woken = append(woken, key.Name) })
	key := func(name string) template.Key { return template.Key{Name: name} }

	if !c.request(key("first"), 0) || !c.hasTurn(key("first")) {
		t.Fatal("the free turn was not given")
	}
	if c.request(key("plain"), 0) || c.hasTurn(key("plain")) {
		t.Fatal("two templates have the turn")
	}
	// The template that has the turn may have read the caches before the event that queues it again.
	c.enqueue(contender{key("first"), 0}, contender{key("raised"), 0}, contender{key("urgent"), 9}, contender{key("plain"), 0})
	c.enqueue(contender{key("raised"), 5})
	for range 5 {
		c.endTurn()
	}
	if want := []string{"urgent", "raised", "plain", "first"}; !slices.Equal(woken, want) {
		t.Errorf("woke %v, want %v", woken, want)
	}

	c.enqueue(contender{key("low"), 0}, contender{key("high"), 1})
	if !c.hasTurn(key("high")) {
		t.Errorf("of two that came together, the free turn went to %s", woken[len(woken)-1])
	}
}
