package agents

import (
	"strconv"
	"testing"
	"time"
)

func TestSilenceCountsOnlyWhileTheHubListens(t *testing.T) {
	// One character a second: r is a look at a renewed Lease, . at the same one, ! a look that failed, and _ no look.
	for name, c := range map[string]struct{ looks, silent string }{
		"an agent falls silent and returns": {"r......r.", "-----SS--"},
		"slow renewals are enough":          {"r....r....", "----------"},
		"the host is away":                  {"r...!......", "----------S"},
		"the hub's process is paused":       {"r..____......", "------------S"},
	} {
		v, version, now, got := heartbeat{grace: 5 * time.Second}, 0, time.Unix(1, 0), ""
		for _, look := range c.looks {
			verdict := "-"
			switch look {
			case '!':
				v.interrupt()
			case 'r':
				version++
				fallthrough
			case '.':
				if v.silent(strconv.Itoa(version), now) {
					verdict = "S"
				}
			}
			got, now = got+verdict, now.Add(time.Second)
		}
		if got != c.silent {
			t.Errorf("%s: %s gives %s, want %s", name, c.looks, got, c.silent)
		}
	}
}
