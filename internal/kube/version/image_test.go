package version

import "testing"

func TestAReleaseReplacesOnlyAnEarlierReleasesImage(t *testing.T) {
	const own = "registry.example:5000/skein:v1.10.0"
	for installed, replaced := range map[string]bool{
		"":                                   true,
		"registry.example:5000/skein:v1.9.0": true,
		"registry.example:5000/skein:v1.10.0-rc.1":      true,
		"registry.example:5000/skein:v1.11.0":           false,
		"registry.example:5000/skein:mine":              false,
		"registry.example:5000/skein":                   false,
		"registry.example:5000/skein:v1.9.0@sha256:0a1": false,
		"mirror.example/skein:v1.9.0":                   false,
		"skein":                                         false,
	} {
		want := installed
		if replaced {
			want = own
		}
		if got := imageAfter(installed, own); got != want {
			t.Errorf("after %q: got %q, want %q", installed, got, want)
		}
		if got := imageAfter(installed, ""); got != installed {
			t.Errorf("after %q, a build with no image of its own chose %q", installed, got)
		}
	}
}
