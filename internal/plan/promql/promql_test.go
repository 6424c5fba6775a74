package promql

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestTheClustersNameGoesIntoLabelMatchers(t *testing.T) {
	for query, want := range map[string]string{
		`up`:                                         `up`,
		`up{c="${cluster.name}"}`:                    `up{c="eu.1"}`,
		`up{c != 'x-${cluster.name}', d="}"}`:        `up{c != 'x-eu.1', d="}"}`,
		`up{c=~"${cluster.name}-.*"}`:                `up{c=~"(?:eu\\.1)-.*"}`,
		"up{c!~ # it's\n \"${cluster.name}\"}":       "up{c!~ # it's\n \"(?:eu\\\\.1)\"}",
		`up{a="\"=~", c="${cluster.name}"}`:          `up{a="\"=~", c="eu.1"}`,
		`label_replace(up, "a", "${1}", "b", "(.)")`: `label_replace(up, "a", "${1}", "b", "(.)")`,
	} {
		if got, err := Expand(query, "eu.1"); got != want || err != nil {
			t.Errorf("%s: got %s, %v, want %s", query, got, err, want)
		}
	}
}

func TestAVariableThatMightNotStayTextIsRefused(t *testing.T) {
	for query, want := range map[string]string{
		`up_${cluster.name}`:                                 "only in a label matcher",
		`up{c=${cluster.name}}`:                              "only in a label matcher",
		"up{c=`${cluster.name}`}":                            "only in a label matcher",
		`label_replace(up, "a", "", "b", "${cluster.name}")`: "only in a label matcher",
		`up{c="${cluster.region}"}`:                          "unknown variable",
		`up{c="\${cluster.name}"}`:                           "backslash",
		`up{c=~"\\${cluster.name}"}`:                         "backslash",
		`up{c="${cluster.name}}`:                             "not closed",
	} {
		if got, err := Expand(query, "east"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v, want %s", query, got, err, want)
		}
	}
}

func TestAnyNameStaysText(t *testing.T) {
	names := rapid.StringOf(rapid.RuneFrom([]rune("a.\"'`\\\n{}$#|*()[]")))
	rapid.Check(t, func(t *rapid.T) {
		name, other := names.Draw(t, "name"), names.Draw(t, "other")
		// PromQL's strings are Go's.
		value := func(operator string) string {
			query, err := Expand(`{c`+operator+`"${cluster.name}"}`, name)
			text, unquoteErr := strconv.Unquote(strings.TrimSuffix(strings.TrimPrefix(query, "{c"+operator), "}"))
			if err != nil || unquoteErr != nil {
				t.Fatalf("%s: %v, %v", query, err, unquoteErr)
			}
			return text
		}
		if got := value("="); got != name {
			t.Fatalf("the value is %q", got)
		}
		if pattern := regexp.MustCompile("^" + value("=~") + "$"); !pattern.MatchString(name) || pattern.MatchString(other) != (other == name) {
			t.Fatalf("the pattern is %s", pattern)
		}
	})
}
