package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// patience is long enough for a busy machine. It costs nothing while tests pass.
const patience = 90 * time.Second

func newProbe(t *testing.T, what string, read func() string) expect.Probe {
	return expect.NewProbe(t, patience, what, read)
}

func sortedWords(text string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
}

// verdict is the yes or no of `kubectl auth can-i`. The reason that may follow it names any role that another test has just deleted.
func verdict(answer string) string {
	word, _, _ := strings.Cut(answer, " - ")
	return word
}
