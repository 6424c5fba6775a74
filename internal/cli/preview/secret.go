package preview

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

const masked = "***"

func isSecret(obj *unstructured.Unstructured) bool {
	return obj != nil && obj.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// maskSecrets hides the values in two versions of a Secret, of which one may be nil. The masks differ only where the values did.
// Annotations are hidden too: tools keep whole manifests there.
func maskSecrets(before, after *unstructured.Unstructured) {
	if !isSecret(before) && !isSecret(after) {
		return
	}
	content := func(obj *unstructured.Unstructured) map[string]any {
		if obj == nil {
			return nil
		}
		return obj.Object
	}
	mask(content(before), content(after), "")
}

// public is what a Secret may show. Anything else, wherever an override has put it, is hidden.
var public = map[string]bool{
	"/apiVersion": true, "/kind": true, "/type": true, "/immutable": true,
	"/metadata/name": true, "/metadata/namespace": true, "/metadata/labels": true,
}

func mask(before, after map[string]any, path string) {
	keys := map[string]bool{}
	for _, side := range []map[string]any{before, after} {
		for key := range side {
			keys[key] = true
		}
	}
	for key := range keys {
		if public[path+"/"+key] {
			continue
		}
		was, had := before[key]
		now, has := after[key]
		wasMap, hadMap := was.(map[string]any)
		nowMap, hasMap := now.(map[string]any)
		var wasNote, nowNote string
		if had && has && !reflect.DeepEqual(was, now) {
			wasNote, nowNote = " (before)", " (after)"
		}
		mask(wasMap, nowMap, path+"/"+key)
		if had && !hadMap {
			before[key] = masked + wasNote
		}
		if has && !hasMap {
			after[key] = masked + nowNote
		}
	}
}

// checkSecret reports what is malformed in a Secret without quoting its values, as the server's errors would.
func checkSecret(obj *unstructured.Unstructured) error {
	if !isSecret(obj) {
		return nil
	}
	text, err := obj.MarshalJSON()
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(text, &corev1.Secret{})
	if err != nil {
		return fmt.Errorf("data takes base64 and stringData takes quoted text: %w", err)
	}
	return errors.Join(unknown...)
}

// redactError rewords a refusal so that it quotes no value of a Secret, and no patch of any kind: an override policy may contain a
// Secret's values too.
func redactError(obj *unstructured.Unstructured, err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		if isSecret(obj) && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
			return fmt.Errorf("it cannot be applied (%s): `kubectl apply --dry-run=server` says why, but may print its values", apierrors.ReasonForError(err))
		}
		return err
	}
	var problems []string
	for _, cause := range status.ErrStatus.Details.Causes {
		message := cause.Message
		if rest, invalid := strings.CutPrefix(message, "Invalid value: "); invalid && (cause.Field == "patch" || isSecret(obj)) {
			value, err := strconv.QuotedPrefix(rest)
			message = "Invalid value"
			if err == nil {
				message += rest[len(value):]
			}
		}
		problems = append(problems, cause.Field+": "+message)
	}
	return errors.New(strings.Join(problems, "; "))
}
