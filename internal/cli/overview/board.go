package overview

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Board is a Fleet that is safe for concurrent use: informers update it, and readers wait for changes. It computes an overview only
// when one is asked for.
type Board struct {
	mu       sync.Mutex
	fleet    *Fleet
	source   Source
	latest   *Overview     // nil once it is outdated
	outdated chan struct{} // closed then
}

// NewBoard returns the board of an empty fleet.
func NewBoard(source Source) *Board { return &Board{fleet: NewFleet(), source: source} }

// Put adds or replaces an object.
func (b *Board) Put(obj metav1.Object) { b.change(func() { b.fleet.Put(obj) }) }

// Delete removes an object.
func (b *Board) Delete(obj metav1.Object) { b.change(func() { b.fleet.Delete(obj) }) }

// SetOutage records why the board is not being kept up to date. An empty reason ends the outage.
func (b *Board) SetOutage(why string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.source.Outage != why {
		b.source.Outage = why
		b.outdate()
	}
}

// SetUnread replaces the list of what could not be read.
func (b *Board) SetUnread(unread []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.source.Unread, unread) {
		b.source.Unread = unread
		b.outdate()
	}
}

func (b *Board) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	b.outdate()
}

func (b *Board) outdate() {
	if b.latest != nil {
		b.latest = nil
		close(b.outdated)
	}
}

// Latest returns the overview, and a channel that is closed when it may no longer be the latest.
func (b *Board) Latest() (*Overview, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.latest == nil {
		b.latest, b.outdated = b.fleet.Overview(b.source), make(chan struct{})
	}
	return b.latest, b.outdated
}
