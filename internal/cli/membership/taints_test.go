package membership

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTaintsAreEditedInKubectlsSyntax(t *testing.T) {
	for args, want := range map[string]string{
		"new:NoExecute":                 "gpu=yes:NoSchedule gpu:NoExecute new:NoExecute",
		"gpu=yes:NoSchedule":            "gpu=yes:NoSchedule gpu:NoExecute",
		"gpu=no:NoSchedule":             "the taint gpu=yes:NoSchedule is there already: pass --overwrite to change its value",
		"gpu=no:NoSchedule --overwrite": "gpu=no:NoSchedule gpu:NoExecute",
		"gpu:NoExecute-":                "gpu=yes:NoSchedule",
		"gpu- other=1:NoSchedule":       "other=1:NoSchedule",
		"absent-":                       "there is no taint absent to remove",
	} {
		words, overwrite := strings.CutSuffix(args, " --overwrite")
		edit, err := ParseTaintEdit(strings.Fields(words), overwrite)
		if err != nil {
			t.Fatal(err)
		}
		edited, err := edit([]corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}, {Key: "gpu", Effect: corev1.TaintEffectNoExecute}})
		var got []string
		for _, taint := range edited {
			got = append(got, taint.ToString())
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}
