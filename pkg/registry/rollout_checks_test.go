package registry

import (
	"net/http"
	"strings"
	"testing"
)

func TestChecksAndWindowsAreStoredAsWritten(t *testing.T) {
	s := newServer(t)
	s.create(rollouts, gated).succeeds()
	s.patch(rollouts+"/web", `spec: {stages: [{name: a, checks: [{name: c, server: main, query: up, min: 0, max: 0.01}], window: {start: '22:00', end: '02:00'}}]}`).
		shows("{.spec.stages[0].checks[0]} {.spec.stages[0].window}", `{"max":0.01,"min":0,"name":"c","query":"up","server":"main"} {"end":"02:00","start":"22:00"}`)
}

func TestABadCheckOrWindowIsRefusedByField(t *testing.T) {
	s := newServer(t)
	s.create(rollouts, gated).succeeds()
	const valid = "{name: c, server: main, query: up, max: 1}"
	one := func(fields string) string { return "checks: [{name: c, " + fields + "}]" }
	for _, tc := range [][2]string{
		{"checks: [" + valid + ", " + valid + "]", "checks[1]: Duplicate"},
		{"checks: [" + strings.Repeat(valid+", ", 10) + valid + "]", "checks: Too many"},
		{"checks: [{server: main, query: up, max: 1}]", "checks[0].name"},
		{one("server: 'http://prometheus.example', query: up, max: 1"), "checks[0].server"},
		{one("server: main, query: ' ', max: 1"), "checks[0].query: Required"},
		{one("server: main, query: 'up_${cluster.name}', max: 1"), "checks[0].query: Invalid"},
		{one("server: main, max: 1, query: " + strings.Repeat("x", 4097)), "checks[0].query: Too long"},
		{one("server: main, query: up"), "checks[0].max: Required"},
		{one("server: main, query: up, min: 2, max: 1"), "checks[0].min"},
		{one("server: main, query: up, max: 1, intervalSeconds: 4"), "checks[0].intervalSeconds"},
		{"window: {end: '17:00'}", "window.start"},
		{"window: {start: '09:00', end: '24:00'}", "window.end"},
		{"window: {start: '09:00', end: '17:00', days: [Mon]}", "window.days[0]"},
		{"window: {start: '09:00', end: '17:00', days: [Monday, Monday]}", "window.days[1]: Duplicate"},
		{"window: {start: '09:00', end: '17:00', timeZone: Local}", "window.timeZone"},
	} {
		s.patch(rollouts+"/web", "spec: {stages: [{name: a, "+tc[0]+"}]}").fails(http.StatusUnprocessableEntity, "spec.stages[0]."+tc[1])
	}
}
