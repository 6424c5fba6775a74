package timetable

import (
	"errors"
	"testing"
	"time"
)

func TestAWindowFollowsTheClocksOfItsZone(t *testing.T) {
	// In Paris, 2030-03-31 has no 02:00 to 03:00, and 2030-10-27 has it twice. Both are Sundays.
	friday, saturday, sunday := []time.Weekday{time.Friday}, []time.Weekday{time.Saturday}, []time.Weekday{time.Sunday}
	for name, tc := range map[string]struct {
		days                  []time.Weekday
		start, end, now, want string
	}{
		"later today":               {nil, "09:00", "17:00", "01-04 08:59 +01", "01-04 09:00 +01 to 01-04 17:00 +01"},
		"its start is inside":       {nil, "09:00", "17:00", "01-04 09:00 +01", "01-04 09:00 +01 to 01-04 17:00 +01"},
		"its end is outside":        {nil, "09:00", "17:00", "01-04 17:00 +01", "01-05 09:00 +01 to 01-05 17:00 +01"},
		"next week":                 {friday, "09:00", "17:00", "01-04 18:00 +01", "01-11 09:00 +01 to 01-11 17:00 +01"},
		"the day is the zone's":     {saturday, "00:00", "01:00", "01-04 23:30 +00", "01-05 00:00 +01 to 01-05 01:00 +01"},
		"past midnight":             {friday, "22:00", "02:00", "01-05 01:00 +01", "01-04 22:00 +01 to 01-05 02:00 +01"},
		"days are when it opens":    {friday, "22:00", "02:00", "01-04 01:00 +01", "01-04 22:00 +01 to 01-05 02:00 +01"},
		"a whole day":               {friday, "00:00", "00:00", "01-04 23:59 +01", "01-04 00:00 +01 to 01-05 00:00 +01"},
		"a short night":             {saturday, "22:00", "06:00", "03-31 05:30 +02", "03-30 22:00 +01 to 03-31 06:00 +02"},
		"a long night":              {saturday, "22:00", "06:00", "10-27 05:30 +01", "10-26 22:00 +02 to 10-27 06:00 +01"},
		"a start that is skipped":   {sunday, "02:30", "04:00", "03-30 12:00 +01", "03-31 03:00 +02 to 03-31 04:00 +02"},
		"a window that is skipped":  {sunday, "02:15", "02:45", "03-24 12:00 +01", "04-07 02:15 +02 to 04-07 02:45 +02"},
		"a repeated hour, once":     {sunday, "02:15", "02:45", "10-27 02:00 +02", "10-27 02:15 +02 to 10-27 02:45 +02"},
		"and not for a second time": {sunday, "02:15", "02:45", "10-27 02:20 +01", "11-03 02:15 +01 to 11-03 02:45 +01"},
	} {
		const layout = "01-02 15:04 -07"
		zone, zoneErr := Zone("Europe/Paris")
		start, startErr := TimeOfDay(tc.start)
		end, endErr := TimeOfDay(tc.end)
		now, nowErr := time.Parse("2006-"+layout, "2030-"+tc.now)
		if err := errors.Join(zoneErr, startErr, endErr, nowErr); err != nil {
			t.Fatal(err)
		}
		opens, closes := Window{Days: tc.days, Start: start, End: end, Zone: zone}.Span(now)
		if got := opens.Format(layout) + " to " + closes.Format(layout); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
