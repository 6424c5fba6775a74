package demo

import (
	"strings"
	"testing"
)

func TestAMistakeIsNamedInOneLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for command, want := range map[string]string{
		"up --members -1": "--members must be from 0 to 23",
		"stop member1":    "no demo is up in .demo",
		"dwon":            `unknown command "dwon"`,
	} {
		cmd := NewCommand()
		cmd.SetOut(t.Output())
		cmd.SetErr(t.Output())
		cmd.SetArgs(strings.Fields(command))
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("skein demo %s: got %v, want %q", command, err, want)
		}
	}
}
