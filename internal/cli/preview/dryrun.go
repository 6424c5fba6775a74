package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kubescheme "k8s.io/client-go/kubernetes/scheme"
	kubectlutil "k8s.io/kubectl/pkg/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/manifest"
	"github.com/skein-dev/skein/internal/cli/simulate"
	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
)

// future is a resourceVersion that no store has reached.
const future int64 = 1 << 62

// edit is one object of the input: as it is stored, or nil, and as `kubectl apply` would leave it.
type edit struct {
	live, applied *unstructured.Unstructured
	changed       bool
	warnings      []string // the server's
}

// dryRunner applies the input as a server-side dry run.
type dryRunner struct {
	Input
	dryRun   client.Client
	warnings []string // about the object in hand
	// The namespaces and CRDs that the input adds. A dry run does not store them, so the server cannot check the objects that need
	// them.
	newNamespaces sets.Set[string]
	newKinds      map[schema.GroupVersionKind]*customKind
}

// applyDryRun returns an edit for each object, or all the errors that the objects have.
func applyDryRun(ctx context.Context, hub *simulate.Hub, in Input) (edits []edit, err error) {
	r := &dryRunner{Input: in, newNamespaces: sets.New[string](), newKinds: map[schema.GroupVersionKind]*customKind{}}
	if r.dryRun, err = hub.DryRun(r); err != nil {
		return nil, err
	}
	edits = make([]edit, len(in.Objects))
	for _, foundations := range []bool{true, false} {
		var errs []error
		for i, obj := range in.Objects {
			if kind := obj.GroupVersionKind().GroupKind(); foundations != (kind == template.NamespaceKind || kind == template.CRDKind) {
				continue
			}
			if edits[i], err = r.apply(ctx, obj, i); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", obj, err))
			}
			edits[i].warnings, r.warnings = r.warnings, nil
		}
		if len(errs) > 0 {
			return nil, errors.Join(errs...)
		}
	}
	return edits, nil
}

// HandleWarningHeader implements rest.WarningHandler.
func (r *dryRunner) HandleWarningHeader(_ int, _, text string) {
	if !slices.Contains(r.warnings, text) {
		r.warnings = append(r.warnings, text)
	}
}

func (r *dryRunner) apply(ctx context.Context, source manifest.Object, position int) (e edit, err error) {
	obj := source.DeepCopy()
	if err := errors.Join(r.setNamespace(obj), checkSecret(obj)); err != nil {
		return e, err
	}
	if e.live, err = r.get(ctx, obj); err != nil {
		return e, err
	}
	switch custom := r.newKinds[obj.GroupVersionKind()]; {
	case custom != nil:
		e.applied, err = custom.apply(ctx, obj, e.live)
	case e.live == nil:
		e.applied, err = obj, r.create(ctx, obj)
	default:
		e.applied, err = r.patch(ctx, obj, e.live)
	}
	if err != nil {
		return e, redactError(obj, err)
	}

	if e.live == nil {
		e.applied.SetUID("") // The dry run's is random, and would break ties differently each time.
	} else {
		e.live, e.applied = template.AsWritten(e.live), template.AsWritten(e.applied)
	}
	e.changed = e.live == nil || !sameButForManagers(e.live, e.applied)
	if !e.changed {
		return e, nil
	}
	// A dry run assigns no resourceVersion, but a Lazy policy depends on whether it or the template was written last.
	e.applied.SetResourceVersion(strconv.FormatInt(future+int64(position), 10))
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == template.NamespaceKind && e.live == nil:
		r.newNamespaces.Insert(obj.GetName())
	case kind == template.CRDKind:
		err = r.define(e.applied)
	}
	return e, err
}

func sameButForManagers(live, applied *unstructured.Unstructured) bool {
	applied = applied.DeepCopy()
	applied.SetManagedFields(live.GetManagedFields())
	return equality.Semantic.DeepEqual(live, applied)
}

func (r *dryRunner) setNamespace(obj *unstructured.Unstructured) (err error) {
	var namespaced bool
	if custom := r.newKinds[obj.GroupVersionKind()]; custom != nil {
		namespaced = custom.namespaced
	} else if namespaced, err = r.dryRun.IsObjectNamespaced(obj); meta.IsNoMatchError(err) {
		return fmt.Errorf("the fleet does not serve %s %s: check both, or add its CRD to the input", obj.GetAPIVersion(), obj.GetKind())
	}
	namespace := cmp.Or(obj.GetNamespace(), r.Namespace)
	if !namespaced {
		namespace = ""
	} else if r.OnlyNamespace && namespace != r.Namespace {
		return fmt.Errorf("metadata.namespace is %s, and --namespace is %s: drop one", namespace, r.Namespace)
	}
	obj.SetNamespace(namespace)
	return err
}

// get returns the stored object, or nil.
func (r *dryRunner) get(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(obj.GroupVersionKind())
	err := r.dryRun.Get(ctx, client.ObjectKeyFromObject(obj), live)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return live, err
}

// create fills obj with what the server would store. If the input creates obj's namespace, the dry run uses skein-system, which
// always exists and contains no templates.
func (r *dryRunner) create(ctx context.Context, obj *unstructured.Unstructured) error {
	obj.SetResourceVersion("")
	if namespace := obj.GetNamespace(); r.newNamespaces.Has(namespace) {
		simulate.Move(obj, fleetv1alpha1.SystemNamespace)
		defer simulate.Move(obj, namespace)
	}
	return r.dryRun.Create(ctx, obj)
}

func (r *dryRunner) patch(ctx context.Context, obj, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	kind, patch, err := threeWay(obj, live)
	if err != nil {
		return nil, err
	}
	applied := live.DeepCopy()
	return applied, r.dryRun.Patch(ctx, applied, client.RawPatch(kind, patch), client.FieldOwner(kubectlManager))
}

// kubectlManager is the field manager of `kubectl apply`.
const kubectlManager = "kubectl-client-side-apply"

// threeWay returns the patch that `kubectl apply` would send: it sets what obj has, and removes
// what only the last applied configuration had.
func threeWay(obj, live *unstructured.Unstructured) (types.PatchType, []byte, error) {
	original, err1 := kubectlutil.GetOriginalConfiguration(live)
	modified, err2 := kubectlutil.GetModifiedConfiguration(obj.DeepCopy(), true, unstructured.UnstructuredJSONScheme)
	current, err3 := live.MarshalJSON()
	if err := errors.Join(err1, err2, err3); err != nil {
		return "", nil, err
	}
	typed, err := kubescheme.Scheme.New(obj.GroupVersionKind())
	if err != nil {
		typed, err = skeinscheme.Scheme.New(obj.GroupVersionKind())
	}
	if err != nil { // a custom resource
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return types.MergePatchType, patch, err
	}
	fields, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return "", nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, fields, true)
	return types.StrategicMergePatchType, patch, err
}

// changes returns the changed objects twice: as they are stored, if they exist, and as they would be.
func changes(edits []edit) (live, applied []*unstructured.Unstructured) {
	for _, e := range slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.changed }) {
		applied = append(applied, e.applied)
		if e.live != nil {
			live = append(live, e.live)
		}
	}
	return live, applied
}
