package install

import (
	"encoding/json"
	"slices"
	"strings"
)

// A store is where an installation keeps the fleet's data: on these servers or, with none, on its volume.
type store struct {
	Etcd struct {
		Servers []string `json:"servers"`
	} `json:"etcd"`
}

func storeOf(values string) (s store, err error) {
	err = json.Unmarshal([]byte(values), &s)
	return s, err
}

// same treats two server lists that overlap as one etcd cluster whose membership has changed.
func (s store) same(other store) bool {
	ours, theirs := s.Etcd.Servers, other.Etcd.Servers
	return len(ours)+len(theirs) == 0 || slices.ContainsFunc(ours, func(server string) bool { return slices.Contains(theirs, server) })
}

func (s store) String() string {
	if len(s.Etcd.Servers) == 0 {
		return "the embedded store"
	}
	return "the etcd at " + strings.Join(s.Etcd.Servers, ", ")
}
