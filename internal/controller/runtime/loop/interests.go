package loop

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Interests records what else each key's last pass has read, so that a change to that can queue the key again. Set them before the
// read, or a change in between is missed. The zero value is ready, and safe for concurrent use.
type Interests[Key, Topic comparable] struct {
	mu     sync.Mutex
	topics map[Key][]Topic
	keys   map[Topic]sets.Set[Key]
}

// Set replaces a key's topics. Given none, it forgets the key.
func (x *Interests[Key, Topic]) Set(key Key, topics ...Topic) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, topic := range x.topics[key] {
		if x.keys[topic].Delete(key).Len() == 0 {
			delete(x.keys, topic)
		}
	}
	delete(x.topics, key)
	if len(topics) == 0 {
		return
	}
	if x.topics == nil {
		x.topics, x.keys = map[Key][]Topic{}, map[Topic]sets.Set[Key]{}
	}
	x.topics[key] = topics
	for _, topic := range topics {
		if x.keys[topic] == nil {
			x.keys[topic] = sets.New[Key]()
		}
		x.keys[topic].Insert(key)
	}
}

// In returns the keys that are interested in a topic.
func (x *Interests[Key, Topic]) In(topic Topic) []Key {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.keys[topic].UnsortedList()
}
