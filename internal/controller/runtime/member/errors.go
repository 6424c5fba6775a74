package member

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	// ErrNotServed means that the member has no such kind.
	ErrNotServed = errors.New("not served")
	// ErrNotOurs means that the member has an object of that name which Skein did not place.
	ErrNotOurs = errors.New("is not managed by this fleet")
	// ErrInUse means that an object cannot go yet: pods use it, or it is a namespace or CRD with Skein's copies in it.
	ErrInUse = errors.New("is still in use")
)

// immutability matches the ways in which Kubernetes, and most CRDs, say that a field cannot change. No cause type does.
var immutability = regexp.MustCompile(`(?i)immutable|(may|can|must) ?not (be )?(change|update|modif)|are forbidden`)

// namesOnlyImmutableFields reports whether each cause of a refusal is a field that cannot change. An admission policy's has no field.
func namesOnlyImmutableFields(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	causes := refusal.ErrStatus.Details.Causes
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return c.Field == "" || !immutability.MatchString(c.Message) })
}

// redactSecret replaces the message of a member's error about a Secret. A webhook or a decoder may quote the Secret's values, and
// the error ends up in status, Events and logs.
func redactSecret(ref Ref, err error) error {
	var refusal *apierrors.StatusError
	if ref.Group != "" || ref.Kind != "Secret" || !errors.As(err, &refusal) || apierrors.IsNotFound(err) {
		return err
	}
	status := refusal.Status()
	var fields []string
	details := &metav1.StatusDetails{}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			fields = append(fields, cause.Field)
			details.Causes = append(details.Causes, metav1.StatusCause{Field: cause.Field, Message: immutability.FindString(cause.Message)})
		}
	}
	message := fmt.Sprintf("the member refused %s with %d %s", ref, status.Code, status.Reason)
	if len(fields) > 0 {
		message += " (" + strings.Join(fields, ", ") + ")"
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: status.Status, Code: status.Code, Reason: status.Reason, Details: details,
		Message: message + "; the message is not shown, because it may quote the Secret",
	}}
}
