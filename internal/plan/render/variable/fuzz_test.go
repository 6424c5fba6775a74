package variable

import (
	"strings"
	"testing"
)

// FuzzVariables checks that admission and rendering agree on the syntax, and that any text can be escaped.
func FuzzVariables(f *testing.F) {
	for _, seed := range []string{"${cluster.name}-${cluster.zone}", "${cluster.labels.example.com/tier}}", "$${a} $$${cluster.region}", "${", "${${}}", "$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := Expand(text, east)
		lacksValue := err != nil && strings.Contains(err.Error(), "has no value")
		if refusal := Check(text); (refusal == nil) != (err == nil) && !lacksValue {
			t.Errorf("checking %q gives %v, and expanding it %v", text, refusal, err)
		}
		if got, err := Expand(strings.ReplaceAll(text, "${", "$${"), east); got != text || err != nil {
			t.Errorf("escaped, %q expands to %q, %v", text, got, err)
		}
	})
}
