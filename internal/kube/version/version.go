// Package version says which Skein a program is. It touches nothing.
package version

import (
	"net/http"
	"runtime/debug"
)

// Header carries Skein's version in the responses that its API server sends through the host. The /version path cannot do that:
// it reports the Kubernetes version, by which tools choose what to send.
const Header = "Skein-Version"

// release is set by the linker in `make dist` and `make images`.
var release string

// String returns the release, or else the version that Go recorded from git or for `go install`.
func String() string {
	if build, ok := debug.ReadBuildInfo(); ok && release == "" {
		return build.Main.Version
	}
	return release
}

// Announce adds Header to the answers of next.
func Announce(next http.Handler) http.Handler {
	version := String()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(Header, version)
		next.ServeHTTP(w, r)
	})
}
