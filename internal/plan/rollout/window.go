package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/plan/timetable"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func parseWindow(spec *fleetv1alpha1.RolloutWindow) (timetable.Window, error) {
	start, startErr := timetable.TimeOfDay(spec.Start)
	end, endErr := timetable.TimeOfDay(spec.End)
	zone, zoneErr := timetable.Zone(ptr.Deref(spec.TimeZone, ""))
	window := timetable.Window{Start: start, End: end, Zone: zone}
	for _, name := range spec.Days {
		day := slices.Index(timetable.Weekdays, name)
		if day < 0 {
			return window, fmt.Errorf("%q is no day of the week", name)
		}
		window.Days = append(window.Days, time.Weekday(day))
	}
	return window, errors.Join(startErr, endErr, zoneErr)
}

// outsideWindow reports whether a stage has clusters that must wait for its window. If so, it says until when.
func (s *step) outsideWindow(stage int) (waits string, outside bool) {
	spec := s.stages[stage]
	if spec.Window == nil || !slices.ContainsFunc(s.members, func(m *member) bool { return m.stage == stage && m.waiting() }) {
		return "", false
	}
	window, err := parseWindow(spec.Window)
	if err != nil { // The API server may know a zone that this process does not.
		return fmt.Sprintf("Stage %s waits, since its window cannot be read: %v", spec.Name, err), true
	}
	opens, closes := window.Span(s.Now)
	if !opens.After(s.Now) {
		s.due(closes)
		return "", false
	}
	s.due(opens)
	return fmt.Sprintf("Stage %s waits for its window, which opens on %s", spec.Name, opens.Format("Monday 2006-01-02 at 15:04 MST")), true
}

// awaitWindow sends the revision to no more clusters. Those that are under way are judged as ever, so that a broken one is not
// left until the window opens. Once there are none, the deadlines stop.
func (s *step) awaitWindow(waits string) {
	if !slices.ContainsFunc(s.members, (*member).busy) {
		s.stop(fleetv1alpha1.RolloutProgressing, waits)
		return
	}
	s.run()
	if overdue := s.failIfOverdue(); !overdue {
		s.status.Message = s.updating() + ". " + waits
	}
}
