package admit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/admission"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/storage"
	"github.com/skein-dev/skein/internal/validation/check"
)

const (
	// MaxRequestBytes is large enough for a Work whose template has grown sixfold through JSON escaping.
	MaxRequestBytes = 10 << 20

	// headroom is for what a Work adds to its template: metadata, overrides and the member's status.
	headroom = 256 << 10

	maxEscaped   = MaxRequestBytes - headroom
	maxUnescaped = 3<<20 - headroom    // a member's largest request
	maxStored    = 1536<<10 - headroom // etcd's, here and in a member
)

// deliverable refuses a template that would be stored here, but could never reach a member.
type deliverable struct {
	*admission.Handler
}

func (deliverable) Validate(_ context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	if a.GetSubresource() != "" && a.GetSubresource() != "status" || !authz.IsTemplate(a.GetResource().Group) || jsonBound(reflect.ValueOf(a.GetObject()), 0) <= maxStored {
		return checkManagers(a.GetObject())
	}
	template, err := o.GetObjectConvertor().ConvertToVersion(a.GetObject().DeepCopyObject(), a.GetKind().GroupVersion())
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	err = checkSize(template)
	if err == nil {
		err = checkMemberSize(template, a.GetOldObject(), o.GetObjectConvertor(), a.GetKind().GroupVersion())
	}
	if a.GetSubresource() != "" && apierrors.IsRequestEntityTooLargeError(err) {
		err = nil // A status is not sent to members, so its size does not matter. It does appear in lists, so its nesting does.
	}
	return cmp.Or(err, checkManagers(a.GetObject()))
}

// checkManagers bounds the nesting of an object's managedFields, which a client may write too.
func checkManagers(object runtime.Object) error {
	obj, ok := object.(metav1.Object)
	if !ok {
		return nil
	}
	errs := check.Each(field.NewPath("metadata", "managedFields"), obj.GetManagedFields(), func(path *field.Path, e *metav1.ManagedFieldsEntry) field.ErrorList {
		return check.Nesting(path, e.FieldsV1.GetRawBytes(), 2*check.MaxNesting)
	})
	if errs != nil {
		return apierrors.NewBadRequest(errs.ToAggregate().Error())
	}
	return nil
}

func checkSize(template runtime.Object) error {
	if obj, ok := template.(metav1.Object); ok {
		obj.SetManagedFields(nil) // They are not sent to members.
	}
	var content any = template
	if u, ok := template.(runtime.Unstructured); ok {
		content = u.UnstructuredContent() // Its own MarshalJSON always escapes.
	}
	var unescaped, escaped bytes.Buffer
	encoder := json.NewEncoder(&unescaped)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(content); err != nil {
		return apierrors.NewInternalError(err)
	}
	if errs := check.Nesting(field.NewPath("template"), unescaped.Bytes(), check.MaxNesting); errs != nil {
		return apierrors.NewBadRequest(errs.ToAggregate().Error())
	}
	if unescaped.Len() > maxUnescaped {
		return tooLarge("as JSON", unescaped.Len(), maxUnescaped)
	}
	json.HTMLEscape(&escaped, unescaped.Bytes())
	if escaped.Len() > maxEscaped {
		return tooLarge("as JSON with <, > and & escaped", escaped.Len(), maxEscaped)
	}
	compressed, err := storage.Compress(escaped.Bytes())
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	if len(compressed) > maxStored {
		return tooLarge("as compressed JSON", len(compressed), maxStored)
	}
	return nil
}

// checkMemberSize refuses a template that a member's etcd would, since that does not compress. An update that does not enlarge
// the template passes, so that one which is stored already can still be edited and deleted.
func checkMemberSize(template, old runtime.Object, convertor runtime.ObjectConvertor, version schema.GroupVersion) error {
	size := memberSize(template)
	if size <= maxStored {
		return nil
	}
	if old != nil {
		old, err := convertor.ConvertToVersion(old.DeepCopyObject(), version)
		if err == nil && size <= memberSize(old) {
			return nil
		}
	}
	return tooLarge("as a member stores it", size, maxStored)
}

// memberSize returns the size of a built-in kind as protobuf, and of a custom resource as JSON. It clears the template's managedFields,
// which are not sent.
func memberSize(template runtime.Object) int {
	if obj, ok := template.(metav1.Object); ok {
		obj.SetManagedFields(nil)
	}
	if message, ok := template.(interface{ Size() int }); ok {
		return message.Size()
	}
	text, _ := json.Marshal(template) // checkSize has encoded it before.
	return len(text)
}

func tooLarge(form string, size, limit int) error {
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
		"the template could not be delivered to a member: %s it takes %d bytes, and the limit is %d; split it", form, size, limit))
}

// jsonBound returns a length that the JSON of v does not exceed, at a fraction of the cost of encoding it.
// What may nest too deep counts as too long, so that it gets the exact check.
func jsonBound(v reflect.Value, depth int) int {
	const (
		perValue = 96 // a field's name, punctuation, and a number, quantity or time
		perByte  = 6  // \u003c
	)
	if depth >= check.MaxNesting {
		return maxStored
	}
	size := perValue
	switch v.Kind() {
	case reflect.String:
		size += perByte * v.Len()
	case reflect.Pointer, reflect.Interface:
		size = jsonBound(v.Elem(), depth)
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return size + perByte*v.Len()
		}
		for i := range v.Len() {
			size += jsonBound(v.Index(i), depth+1)
		}
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			size += jsonBound(entry.Key(), depth) + jsonBound(entry.Value(), depth+1)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			break // Its location is a table of time zones.
		}
		if v.Type() == reflect.TypeFor[runtime.RawExtension]() && check.Nesting(nil, v.FieldByName("Raw").Bytes(), check.MaxNesting-depth) != nil {
			return maxStored
		}
		for i := range v.NumField() {
			size += jsonBound(v.Field(i), depth+1)
		}
	}
	return size
}
