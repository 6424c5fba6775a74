// Package pending defines the error by which a function asks to be called again soon. It imports no client.
package pending

import "errors"

var (
	// Err means that a result is not available yet: a script or a webhook is still running, or a member's first list has not
	// finished. The caller should change nothing, and try again soon.
	Err = errors.New("an answer has yet to come")
)
