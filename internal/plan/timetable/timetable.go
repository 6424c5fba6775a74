// Package timetable says when a cron line is due in a time zone, also on the days when clocks change.
// It is pure, and carries the tz database for images that have none.
package timetable

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for LoadLocation

	"github.com/robfig/cron/v3"
)

const everyHour = 1<<24 - 1

// Timetable is a cron line in a zone.
type Timetable struct {
	line cron.SpecSchedule
	zone *time.Location
}

// Zone finds a zone of the tz database. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" would mean something else on each machine.
	if err != nil || zone == time.Local {
		return nil, errors.New("must be a name from the tz database, such as Europe/Paris or UTC")
	}
	return zone, nil
}

// Parse reads a line of five fields, or a name such as @daily.
func Parse(line, zoneName string) (Timetable, error) {
	const form = "must be five fields (minute, hour, day of month, month, day of week), such as '0 8 * * 1-5'"
	zone, err := Zone(zoneName)
	if err != nil {
		return Timetable{}, err
	}
	if strings.Contains(line, "TZ=") {
		return Timetable{}, errors.New("must not name a zone: give that in timeZone")
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(line))
	if err != nil {
		return Timetable{}, fmt.Errorf("%s: %w", form, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return Timetable{}, errors.New(form + ", and not an interval")
	}
	if spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return Timetable{}, errors.New("names a day that never comes")
	}
	return Timetable{line: *spec, zone: zone}, nil
}

// Next returns the first time after the given one, or zero if there is none within five years.
//
// A line with specific hours is due once for each wall-clock time: at the first occurrence if daylight saving repeats that
// time, and at the moment of the change if it skips that time. A line that matches every hour follows elapsed time.
func (t Timetable) Next(after time.Time) time.Time {
	// The library reads a line in the zone of the time that it is given.
	if t.line.Hour&everyHour == everyHour {
		return t.line.Next(after.In(t.zone))
	}
	for reading := t.line.Next(t.reading(after)); !reading.IsZero(); reading = t.line.Next(reading) {
		if due := t.instant(reading); due.After(after) {
			return due
		}
	}
	return time.Time{}
}

// Latest returns the last time from first to last, both included, or zero if there is none.
func (t Timetable) Latest(first, last time.Time) time.Time {
	// Search backwards from last in a window that doubles, which is fast however long ago first was.
	for span := time.Minute; ; span *= 2 {
		from := last.Add(-span)
		exhausted := from.Before(first) || span > longestGap
		if from.Before(first) {
			from = first.Add(-time.Nanosecond)
		}
		var latest time.Time
		for due := t.Next(from); !due.IsZero() && !due.After(last); due = t.Next(due) {
			latest = due
		}
		if !latest.IsZero() || exhausted {
			return latest
		}
	}
}

// longestGap is more than lies between two 29ths of February.
const longestGap = 9 * 366 * 24 * time.Hour

// reading returns what the zone's clocks show at an instant, as a time in UTC.
func (t Timetable) reading(instant time.Time) time.Time { return instant.UTC().Add(t.offset(instant)) }

// instant returns when the zone's clocks first reach a reading.
func (t Timetable) instant(reading time.Time) time.Time {
	byOldOffset := reading.Add(-t.offset(reading.AddDate(0, 0, -1)))
	for _, candidate := range []time.Time{byOldOffset, reading.Add(-t.offset(byOldOffset))} {
		if t.reading(candidate).Equal(reading) {
			return candidate
		}
	}
	jump, _ := byOldOffset.In(t.zone).ZoneBounds()
	return jump
}

func (t Timetable) offset(instant time.Time) time.Duration {
	_, seconds := instant.In(t.zone).Zone()
	return time.Duration(seconds) * time.Second
}
