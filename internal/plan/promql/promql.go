// Package promql puts a cluster's name into a Prometheus query, so that it stays text.
package promql

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// clusterVariable stands for the cluster's name in a check's query.
const clusterVariable = "${cluster.name}"

// queryToken matches, as PromQL reads them, a comment, a string in each kind of quotes, a matcher's operator, or one character.
var queryToken = regexp.MustCompile(`(?s)#[^\r\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + "`[^`]*`" + `|[=!]~|!=|.`)

var errMisplacedVariable = errors.New(`may use ` + clusterVariable + ` only in a label matcher's value, in double or single quotes, as in up{cluster="` + clusterVariable + `"}`)

// Expand puts a cluster's name into a check's query, as literal text. Whether it fails does not depend on the name.
//
// The variable may stand only in the value of a label matcher, since only there is it known whether the string is a pattern.
func Expand(query, cluster string) (string, error) {
	var expanded strings.Builder
	previous, inBraces := "", false
	for _, token := range queryToken.FindAllString(query, -1) {
		isValue := inBraces && (previous == "=" || previous == "!=" || previous == "=~" || previous == "!~")
		switch first := token[0]; {
		case strings.IndexByte("# \t\r\n", first) >= 0:
			expanded.WriteString(token)
			continue
		case token == `"`, token == "'", token == "`":
			return "", fmt.Errorf("has a string that is not closed: add the missing %s", token)
		case token == "{", token == "}":
			inBraces = token == "{"
		case isValue && (first == '"' || first == '\''):
			var err error
			if token, err = expandValue(token, cluster, strings.HasSuffix(previous, "~")); err != nil {
				return "", err
			}
		case token == "$", strings.Contains(token, "${cluster"):
			return "", errMisplacedVariable
		}
		expanded.WriteString(token)
		previous = token
	}
	return expanded.String(), nil
}

// expandValue expands the quoted value of a label matcher.
func expandValue(quoted, cluster string, isPattern bool) (string, error) {
	around := strings.Split(quoted, clusterVariable)
	for i, text := range around {
		if strings.Contains(text, "${") {
			return "", errors.New("has an unknown variable: the only one is " + clusterVariable)
		}
		if i+1 < len(around) && strings.HasSuffix(text, `\`) {
			return "", errors.New("has a backslash before " + clusterVariable + ", which would change what the name means: remove it")
		}
	}
	if isPattern {
		cluster = "(?:" + regexp.QuoteMeta(cluster) + ")"
	}
	escape := strings.NewReplacer(`\`, `\\`, quoted[:1], `\`+quoted[:1], "\n", `\n`)
	return strings.Join(around, escape.Replace(cluster)), nil
}
