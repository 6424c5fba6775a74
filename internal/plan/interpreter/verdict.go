package interpreter

import (
	"fmt"
	"strings"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// Verdict is a copy's health. The zero value is unhealthy, for no known reason.
type Verdict struct {
	Healthy bool
	// Reason is one CamelCase word, and Message a clause such as "1 of 3 replicas are ready". A healthy copy has neither.
	Reason, Message string
}

// Healthy is the verdict on a copy that works.
var Healthy = Verdict{Healthy: true}

// Progressing is the verdict on a copy that is not ready, and may yet become so.
func Progressing(format string, args ...any) Verdict {
	return Verdict{Reason: workv1alpha2.HealthReasonProgressing, Message: fmt.Sprintf(format, args...)}
}

// Failed is the verdict on a copy whose status reports a failure.
func Failed(format string, args ...any) Verdict {
	return Verdict{Reason: workv1alpha2.HealthReasonFailed, Message: fmt.Sprintf(format, args...)}
}

// unseen is the verdict on a copy whose status is about an earlier generation.
var unseen = Progressing("its controller has not seen the latest edit")

// String puts the condition into words, as "Ready is False: NoDisk: the disk is missing".
func (c condition) String() string {
	words := []string{fmt.Sprintf("%s is %s", c.Type, c.Status)}
	for _, text := range []string{c.Reason, c.Message} {
		if text != "" {
			words = append(words, text)
		}
	}
	return strings.Join(words, ": ")
}
