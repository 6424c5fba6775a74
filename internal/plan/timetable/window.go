package timetable

import (
	"errors"
	"slices"
	"time"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// Weekdays are the days that a window may name. The index of each is its time.Weekday.
var Weekdays = []fleetv1alpha1.Weekday{
	fleetv1alpha1.Sunday, fleetv1alpha1.Monday, fleetv1alpha1.Tuesday, fleetv1alpha1.Wednesday,
	fleetv1alpha1.Thursday, fleetv1alpha1.Friday, fleetv1alpha1.Saturday,
}

const day = 24 * time.Hour

// Window is a span of wall-clock time that comes back every week.
type Window struct {
	// Days are those on which it opens. None means all.
	Days []time.Weekday
	// Start and End are times of day. An End that is not later than Start is on the next day.
	Start, End time.Duration
	Zone       *time.Location
}

// TimeOfDay reads HH:MM.
func TimeOfDay(text string) (time.Duration, error) {
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, errors.New("must be HH:MM, from 00:00 to 23:59")
	}
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute, nil
}

// Span returns the opening that includes now, or else the next one. It includes opens, and not closes.
//
// Each end is when the zone's clocks first reach its time: the first occurrence if daylight saving repeats that time, and the
// moment of the change if it skips it. So a window that lies wholly in a skipped hour stays shut on that day.
func (w Window) Span(now time.Time) (opens, closes time.Time) {
	clocks, end := Timetable{zone: w.Zone}, w.End
	if end <= w.Start {
		end += day
	}
	for date := clocks.reading(now).Truncate(day).Add(-day); ; date = date.Add(day) {
		if len(w.Days) > 0 && !slices.Contains(w.Days, date.Weekday()) {
			continue
		}
		opens, closes = clocks.instant(date.Add(w.Start)), clocks.instant(date.Add(end))
		if closes.After(opens) && closes.After(now) {
			return opens.In(w.Zone), closes.In(w.Zone)
		}
	}
}
