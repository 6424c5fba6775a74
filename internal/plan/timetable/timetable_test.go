package timetable

import (
	"strings"
	"testing"
	"time"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse("2006-01-02T15:04Z07:00", text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func TestEachTimeIsDueOnceWhateverTheClocksDo(t *testing.T) {
	for name, c := range map[string]struct{ line, zone, times string }{
		"UTC by default":      {"0 8 * * *", "", "2026-01-01T09:00+02:00 2026-01-01T08:00Z 2026-01-02T08:00Z"},
		"a half-hour zone":    {"@daily", "Asia/Kolkata", "2026-01-01T00:00Z 2026-01-01T18:30Z"},
		"the same local hour": {"0 8 * * *", "Europe/Paris", "2026-03-28T00:00Z 2026-03-28T08:00+01:00 2026-03-29T08:00+02:00"},
		"a skipped time":      {"30 2 * * *", "America/New_York", "2026-03-07T12:00Z 2026-03-08T03:00-04:00 2026-03-09T02:30-04:00"},
		"a skipped midnight":  {"0 0 * * *", "America/Santiago", "2026-09-05T12:00Z 2026-09-06T01:00-03:00 2026-09-07T00:00-03:00"},
		"a repeated time":     {"30 2 * * *", "Europe/Paris", "2026-10-24T12:00Z 2026-10-25T02:30+02:00 2026-10-26T02:30+01:00"},
		"within the repeat":   {"30 1 * * *", "America/New_York", "2026-11-01T01:10-05:00 2026-11-02T01:30-05:00"},
		"every hour":          {"30 * * * *", "Europe/Paris", "2026-10-25T02:00+02:00 2026-10-25T02:30+02:00 2026-10-25T02:30+01:00 2026-10-25T03:30+01:00"},
	} {
		table, err := Parse(c.line, c.zone)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		times := strings.Fields(c.times)
		for i, want := range times[1:] {
			if got := table.Next(at(t, times[i])); !got.Equal(at(t, want)) {
				t.Errorf("%s: after %s comes %s, want %s", name, times[i], got, want)
			}
		}
	}
}

func TestLatestIsTheLastTimeInARange(t *testing.T) {
	for _, c := range []struct{ line, first, last, want string }{
		{"* * * * *", "0001-01-01T00:01Z", "2026-05-05T10:07Z", "2026-05-05T10:07Z"},
		{"0 8 * * *", "2026-05-05T08:00Z", "2026-05-06T07:59Z", "2026-05-05T08:00Z"},
		{"0 0 29 2 *", "2001-01-01T00:00Z", "2026-05-05T10:07Z", "2024-02-29T00:00Z"},
		{"0 8 * * *", "2026-05-05T08:01Z", "2026-05-06T07:59Z", "0001-01-01T00:00Z"},
		{"0 8 * * *", "2026-05-06T08:00Z", "2026-05-05T09:00Z", "0001-01-01T00:00Z"},
	} {
		table, err := Parse(c.line, "")
		if got := table.Latest(at(t, c.first), at(t, c.last)); err != nil || !got.Equal(at(t, c.want)) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestABadLineOrZoneIsRefusedWithTheCure(t *testing.T) {
	for _, c := range []struct{ line, zone, want string }{
		{"", "", "five fields"},
		{"0 0 8 * * *", "", "five fields"},
		{"61 * * * *", "", "above maximum"},
		{"@every 1s", "", "not an interval"},
		{"TZ=UTC", "", "timeZone"},
		{"0 0 30 2 *", "", "never comes"},
		{"@daily", "Local", "tz database"},
		{"@daily", "Mars/Olympus", "tz database"},
	} {
		if _, err := Parse(c.line, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
