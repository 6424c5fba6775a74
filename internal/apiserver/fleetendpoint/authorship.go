package fleetendpoint

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/authored"
)

// authorship takes the server's defaults out of the managed fields of a create, an update or a patch. They then belong to nobody, as
// after a server-side apply, and a template's managed fields say what its authors wrote. See package authored.
//
// A default that such a write changes stays with the writer, and so is sent. A member would keep the earlier default.
type authorship struct{ *admission.Handler }

func (authorship) Admit(ctx context.Context, a admission.Attributes, o admission.ObjectInterfaces) error {
	body := bodyOf(ctx)
	obj, err := meta.Accessor(a.GetObject())
	if options, isWrite := a.GetOperationOptions().(*metav1.UpdateOptions); err == nil && isWrite && a.GetSubresource() == "scale" {
		ownReplicas(obj, cmp.Or(options.FieldManager, "scale"))
	}
	if body == nil || body.isApply() || err != nil {
		return nil
	}
	var before []metav1.ManagedFieldsEntry
	if old, err := meta.Accessor(a.GetOldObject()); err == nil {
		before = old.GetManagedFields()
	}
	entries := obj.GetManagedFields()
	for i, entry := range entries {
		if entry.Operation != metav1.ManagedFieldsOperationUpdate || entry.Subresource != "" || entry.APIVersion != a.GetKind().GroupVersion().String() {
			continue
		}
		fields := managedBy(entry)
		// A replacement says all that is wanted, so no earlier writer keeps what it omits. That also clears the defaults of a template
		// that was stored before they were taken out.
		if body.method == http.MethodPut {
			kept := &fieldpath.Set{}
			for _, old := range before {
				if old.Manager == entry.Manager {
					kept = kept.Union(fields.Intersection(managedBy(old)).RecursiveDifference(metadataField))
				}
			}
			if omitted := kept.Difference(body.mentioned(kept)); !omitted.Empty() {
				fields = fields.Difference(omitted)
				entries[i].FieldsV1 = encodeFields(fields)
				obj.SetManagedFields(entries)
			}
		}
		gained := fields.RecursiveDifference(metadataField)
		for _, old := range before {
			if old.Manager == entry.Manager {
				gained = gained.Difference(managedBy(old))
			}
		}
		if gained.Empty() {
			continue
		}
		defaults := gained.Difference(body.mentioned(gained))
		if len(before) > 0 && !defaults.Empty() {
			old, err := asServed(a, o)
			if err != nil {
				return err
			}
			defaults = defaults.Difference(authored.Mentioned(defaults, old))
		}
		if !defaults.Empty() {
			entries[i].FieldsV1 = encodeFields(fields.Difference(defaults))
			obj.SetManagedFields(entries)
		}
	}
	return nil
}

// ownReplicas records a scale that changes nothing, because it asks for the default. The server carries a Scale's managed fields over
// to its template.
func ownReplicas(scale metav1.Object, manager string) {
	replicas := fieldpath.MakePathOrDie("spec", "replicas")
	entries := scale.GetManagedFields()
	if !slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return managedBy(entry).Has(replicas) }) {
		scale.SetManagedFields(append(entries, metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: autoscalingv1.SchemeGroupVersion.String(), Subresource: "scale",
			Time: new(metav1.Now()), FieldsType: "FieldsV1", FieldsV1: encodeFields(fieldpath.NewSet(replicas)),
		}))
	}
}

// asServed returns the stored object in the request's version.
func asServed(a admission.Attributes, o admission.ObjectInterfaces) (map[string]any, error) {
	old, err := o.GetObjectConvertor().ConvertToVersion(a.GetOldObject().DeepCopyObject(), a.GetKind().GroupVersion())
	if err != nil {
		return nil, err
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(old)
}

// mentioned returns those of fields that the client has sent, or all of them if that cannot be told.
func (b *body) mentioned(fields *fieldpath.Set) *fieldpath.Set {
	if b.mediaType == string(types.JSONPatchType) {
		return namedInPatch(fields, b.content.Bytes())
	}
	document, err := b.decode()
	_, setsManagers, _ := unstructured.NestedFieldNoCopy(document, "metadata", "managedFields")
	if err != nil || setsManagers {
		return fields
	}
	mentioned := authored.Mentioned(fields, document)
	if text, has := document["stringData"]; has { // A Secret's is stored as its data.
		mentioned = mentioned.Union(authored.Mentioned(fields, map[string]any{"data": text}))
	}
	return mentioned
}

// decode returns the body without any default.
func (b *body) decode() (document map[string]any, err error) {
	if b.mediaType != runtime.ContentTypeProtobuf {
		text, err := yaml.ToJSON(b.content.Bytes())
		if err != nil {
			return nil, err
		}
		err = utiljson.Unmarshal(text, &document)
		return document, err
	}
	typed, _, err := legacyscheme.Codecs.UniversalDeserializer().Decode(b.content.Bytes(), nil, nil)
	if err != nil {
		return nil, err
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
}

// namedInPatch returns those of fields whose own name occurs in a JSON patch. Its paths have indexes, which cannot be matched with
// the keys in managed fields.
func namedInPatch(fields *fieldpath.Set, patch []byte) *fieldpath.Set {
	words := sets.New(strings.FieldsFunc(string(patch), func(r rune) bool { return r == '"' || r == '/' })...)
	named := &fieldpath.Set{}
	for path := range fields.All() {
		if name := path[len(path)-1].FieldName; name == nil || words.Has(*name) || strings.ContainsAny(*name, `/~"`) {
			named.Insert(path)
		}
	}
	return named
}

// managedBy returns an entry's fields. The server has checked that they can be read.
func managedBy(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := &fieldpath.Set{}
	_ = fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes()))
	return fields
}

func encodeFields(fields *fieldpath.Set) *metav1.FieldsV1 {
	text, _ := fields.ToJSON() // What was decoded from JSON always encodes.
	return metav1.NewFieldsV1(string(text))
}
