package rollout

import (
	"strings"
	"testing"
	"time"
)

// The world begins on a Tuesday, at midnight in UTC.
const (
	officeHours = "window: {days: [Tuesday, Thursday], start: '10:00', end: '11:00', timeZone: Europe/Paris}"
	oneByOne    = "stages: [{name: all, maxConcurrent: 1, deadlineSeconds: 120, " + officeHours + "}]"
)

func TestAStageKeepsToItsWindow(t *testing.T) {
	const (
		afterCanary = "stages: [" + canary + ", {name: prod, " + officeHours + "}]"
		approved    = "stages: [{name: all, requireApproval: true, " + officeHours + "}]"
		atTheClose  = "wait 9h59m, edit v2, wait 1m"
		tuesday     = "waits for its window, which opens on Tuesday 2030-01-01 at 10:00 CET"
		thursday    = "waits for its window, which opens on Thursday 2030-01-03 at 10:00 CET"
	)
	for name, tc := range map[string]struct{ spec, events, want, message string }{
		"nothing is sent before it":           {oneByOne, "edit v2, wait 8h59m59s", "Progressing a=1 b=1 c=1", "Stage all " + tuesday},
		"it opens":                            {oneByOne, "edit v2, wait 9h, wait 119s", "Progressing a=2 b=1 c=1", "Updating a"},
		"it closes on a stage half done":      {oneByOne, atTheClose, "Progressing a=2 b=1 c=1", "Updating a. Stage all " + thursday},
		"whose other clusters wait":           {oneByOne, atTheClose + ", heal a, wait 46h", "Progressing a=2 b=1 c=1", "Stage all " + thursday},
		"and go on at the next opening":       {oneByOne, atTheClose + ", heal a, wait 47h", "Progressing a=2 b=2 c=1", "Updating b"},
		"a rollback does not wait":            {oneByOne + ", onFailure: Rollback", atTheClose + ", wait 1m", "RolledBack a=1 b=1 c=1", "a missed its deadline"},
		"but trying again does":               {oneByOne + ", onFailure: Rollback", atTheClose + ", wait 1m, retry", "Progressing a=1 b=1 c=1", thursday},
		"what was sent may finish outside it": {afterCanary, "wait 9h, edit v2, heal a, wait 59m, wait 1m, heal b, heal c", "Complete a=2 b=2 c=2", "newest"},
		"deadlines stand still":               {afterCanary, "edit v2, heal a, wait 30s, harm a, wait 8h, wait 1h, wait 59s", "Progressing a=2 b=1 c=1", "Waiting for a"},
		"and run when it opens":               {afterCanary, "edit v2, heal a, wait 30s, harm a, wait 9h, wait 60s", "Halted a=2 b=1 c=1", "a missed its deadline"},
		"approval is asked for outside it":    {approved, "edit v2", "AwaitingApproval a=1 b=1 c=1", "needs an approval"},
		"and does not open it":                {approved, "edit v2, approve all", "Progressing a=1 b=1 c=1", tuesday},
		"it does not end a pause":             {oneByOne, "edit v2, pause, wait 9h", "Paused a=1 b=1 c=1", "paused"},
		"one that cannot be read stays shut":  {"stages: [{name: all, window: {start: '00:00', end: '00:00', timeZone: Mars/Olympus}}]", "edit v2", "Progressing a=1 b=1 c=1", "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.spec)
			w.do(tc.events)
			if w.String() != tc.want || !strings.Contains(w.status.Message, tc.message) {
				t.Errorf("got %s (%s), want %s (%s)", w, w.status.Message, tc.want, tc.message)
			}
		})
	}
}

func TestARolloutAsksToBeWokenWhenItsWindowOpens(t *testing.T) {
	w := newWorld(t, oneByOne)
	w.do("edit v2")
	if _, wake := Next(w.input()); wake.Sub(w.now) != 9*time.Hour {
		t.Errorf("got %s", wake)
	}
}
