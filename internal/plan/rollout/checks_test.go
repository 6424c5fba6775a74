package rollout

import (
	"strconv"
	"strings"
	"testing"
)

// measuredWorld is a world with the events "errors 0.5", which answers that check now wherever it is being measured, and "restart".
// The rollout sees events that are joined by "and" together.
type measuredWorld struct {
	*world
	readings map[Probe]Reading
}

func (w *measuredWorld) do(t *testing.T, events string) {
	t.Helper()
	for event := range strings.SplitSeq(events, ", ") {
		for part := range strings.SplitSeq(event, " and ") {
			verb, object, _ := strings.Cut(part, " ")
			switch verb {
			case "errors", "traffic":
				value, err := strconv.ParseFloat(object, 64)
				if err != nil {
					t.Fatal(err)
				}
				for _, p := range Probes(w.spec, w.status) {
					if p.Check == verb {
						w.readings[p] = p.Record(w.readings[p], w.now, Answer{Value: value})
					}
				}
			case "restart":
				clear(w.readings)
			case "tighten":
				w.spec.Stages[0].Checks[0].Max = new(0.0)
			case "harm":
				w.healthy[object] = 0
			default:
				w.world.do(part)
			}
		}
		in := w.input()
		in.Readings = w.readings
		w.status, _ = Next(in)
	}
}

func TestAClusterPassesOnlyByItsChecks(t *testing.T) {
	const (
		checks = "checks: [{name: errors, server: main, query: e, max: 0.01}, {name: traffic, server: main, query: t, min: 5}]"
		soaked = "stages: [{name: canary, clusters: {clusterNames: [a]}, soakSeconds: 30, deadlineSeconds: 60, " + checks + "}, " + approval + "]"
		atOnce = "stages: [{name: canary, clusters: {clusterNames: [a]}, " + checks + "}]"

		good     = "errors 0 and traffic 9"
		held     = "Progressing a=2 b=1 c=1"
		checking = "Updating a, and checking that errors is at most 0.01 and traffic is at least 5"
		tooHigh  = "Revision 2 failed in stage canary: a failed check errors: it must be at most 0.01, and is 0.2"
	)
	for name, tc := range map[string]struct {
		spec, events, want, message string
		probes                      int
	}{
		"nothing is measured before health":   {soaked, "harm a", held, "Updating a", 0},
		"nor while approval is awaited":       {soaked, "wait 30s, " + good, "AwaitingApproval a=2 b=1 c=1", "needs an approval", 0},
		"time alone passes nothing":           {soaked, "wait 1h", held, checking, 2},
		"nor does a value before the end":     {soaked, "wait 29s, " + good + ", wait 1s", held, checking, 2},
		"every check must pass":               {soaked, "wait 30s, errors 0", held, checking, 2},
		"with no soak, it is still measured":  {atOnce, "wait 1h", held, checking, 2},
		"and then passes":                     {atOnce, good, "Progressing a=2 b=2 c=2", "Updating b, c", 0},
		"a bad value fails at once":           {soaked, "errors 0.2", "Halted a=2 b=1 c=1", tooHigh, 0},
		"or rolls back":                       {soaked + ", onFailure: Rollback", "traffic 4", "RolledBack a=1 b=1 c=1", "traffic: it must be at least 5, and is 4", 0},
		"also during a pause":                 {soaked, "pause, errors 0.2", "Halted a=2 b=1 c=1", tooHigh, 0},
		"a pause passes nothing":              {soaked, "pause, wait 1h, resume", held, checking, 2},
		"lost health does not hide a failure": {soaked, "errors 0.2 and harm a", "Halted a=2 b=1 c=1", tooHigh, 0},
		"a restart measures again":            {soaked, "wait 30s, errors 0, restart, traffic 9", held, checking, 2},
		"so does a new soak":                  {soaked, "wait 30s, errors 0, harm a, heal a, wait 30s, traffic 9", held, checking, 2},
		"an edited check":                     {soaked, "wait 30s, errors 0.01, tighten, traffic 9", held, "errors is at most 0 and", 2},
		"a new revision":                      {atOnce, "errors 0, edit v3, heal a, traffic 9", "Progressing a=3 b=1 c=1", checking, 2},
		"and a retry":                         {soaked, "errors 0.2, wait 1m, retry", held, checking, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := measuredWorld{newWorld(t, tc.spec), map[Probe]Reading{}}
			w.do(t, "edit v2, heal a, "+tc.events)
			if probes := Probes(w.spec, w.status); w.String() != tc.want || !strings.Contains(w.status.Message, tc.message) || len(probes) != tc.probes {
				t.Errorf("got %s (%s) with %d probes, want %s (%s) with %d", w, w.status.Message, len(probes), tc.want, tc.message, tc.probes)
			}
		})
	}
}
