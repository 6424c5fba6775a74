package rollout

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func TestAProbeIsAskedThroughoutItsSoakAndJudged(t *testing.T) {
	good, down := Answer{Value: 1}, Answer{Missing: "it is down", Transient: true}
	for name, tc := range map[string]struct {
		soak int32
		// answers end in the one that is repeated.
		answers []Answer
		want    string
	}{
		"start, intervals and end":    {70, []Answer{good}, "0s 30s 1m0s 1m10s passed"},
		"an interval that is the end": {60, []Answer{good}, "0s 30s 1m0s passed"},
		"no soak":                     {0, []Answer{good}, "0s passed"},
		"the bounds are inside":       {30, []Answer{{Value: 0.5}, {Value: 2}}, "0s 30s passed"},
		"too high, once":              {70, []Answer{good, {Value: 2.5}, good}, "0s 30s it must be from 0.5 to 2, and is 2.5"},
		"too low at the end":          {10, []Answer{good, {Value: 0}}, "0s 10s it must be from 0.5 to 2, and is 0"},
		"NaN":                         {70, []Answer{{Value: math.NaN()}}, "0s it must be from 0.5 to 2, and is NaN"},
		"no series":                   {70, []Answer{{Missing: "none"}}, "0s it must be from 0.5 to 2, and has no value: none"},
		"a server that stays down":    {0, []Answer{down}, "0s 5s 10s it must be from 0.5 to 2, and has no value after 3 attempts: it is down"},
		"one that comes back, twice":  {40, []Answer{down, down, good, down, down, good}, "0s 5s 10s 40s 45s 50s passed"},
	} {
		from := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		probe := Probe{Min: 0.5, Max: 2, Interval: 30 * time.Second, From: from, Until: from.Add(seconds(tc.soak))}
		var reading Reading
		var got []string
		for due, more := probe.Due(reading); more && len(got) < 10; due, more = probe.Due(reading) {
			reading = probe.Record(reading, due, tc.answers[min(len(got), len(tc.answers)-1)])
			got = append(got, fmt.Sprint(due.Sub(from)))
		}
		if got := strings.Join(got, " ") + " " + cmp.Or(reading.Failure, "passed"); got != tc.want || reading.Passed == (reading.Failure != "") {
			t.Errorf("%s: got %s (%+v), want %s", name, got, reading, tc.want)
		}
	}
}
