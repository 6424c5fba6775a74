// Package revisions gives Deployment templates their ReplicaSets, and StatefulSet and DaemonSet templates their ControllerRevisions.
// Those are views. All that it stores is one history for each workload, which is written when the pod template is edited.
package revisions

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	apistorage "k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/dryrun"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/apps"

	"github.com/skein-dev/skein/internal/plan/podview"
	"github.com/skein-dev/skein/internal/plan/revision"
	"github.com/skein-dev/skein/internal/storage"
)

// Workloads are the templates of one kind, with their histories.
type Workloads struct {
	templates *genericregistry.Store
	// histories has a ControllerRevision for each, whose data is a revision.History.
	histories apistorage.Interface
	prefix    string
}

// Keep makes a store of Deployments, StatefulSets or DaemonSets record their histories.
func Keep(templates *genericregistry.Store, getter generic.RESTOptionsGetter) (*Workloads, error) {
	options, err := getter.GetRESTOptions(schema.GroupResource{Group: storage.HistoryGroup, Resource: templates.DefaultQualifiedResource.Resource}, nil)
	if err != nil {
		return nil, err
	}
	w := &Workloads{templates: templates, prefix: "/" + options.ResourcePrefix + "/"}
	histories, destroy, err := options.Decorator(options.StorageConfig, strings.TrimSuffix(w.prefix, "/"),
		func(obj runtime.Object) (string, error) { return w.key(obj.(metav1.Object)), nil },
		func() runtime.Object { return &apps.ControllerRevision{} }, func() runtime.Object { return &apps.ControllerRevisionList{} }, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	destroyTemplates := templates.DestroyFunc
	w.histories, templates.BeginUpdate, templates.AfterDelete = histories, w.record, w.forget
	templates.DestroyFunc = func() {
		destroy()
		destroyTemplates()
	}
	return w, nil
}

func (w *Workloads) key(workload metav1.Object) string {
	return w.prefix + workload.GetNamespace() + "/" + workload.GetName()
}

// workloadOf reads a template of the server's internal type. The result shares its content.
func workloadOf(template runtime.Object) revision.Workload {
	external, err := legacyscheme.Scheme.UnsafeConvertToVersion(template, appsv1.SchemeGroupVersion)
	utilruntime.Must(err) // Every stored workload converts, or it could not be served.
	return revision.WorkloadOf(external)
}

// record stores the pod template that an update is about to replace. If that fails so does the update, or `kubectl rollout undo`
// would go back too far.
func (w *Workloads) record(ctx context.Context, obj, existing runtime.Object, options *metav1.UpdateOptions) (genericregistry.FinishFunc, error) {
	finish, old := func(context.Context, bool) {}, workloadOf(existing)
	if dryrun.IsDryRun(options.DryRun) || !revision.Edits(old, workloadOf(obj)) {
		return finish, nil
	}
	err := w.histories.GuaranteedUpdate(ctx, w.key(old), &apps.ControllerRevision{}, true, nil,
		func(stored runtime.Object, _ apistorage.ResponseMeta) (runtime.Object, *uint64, error) {
			history, err := decode(stored.(*apps.ControllerRevision))
			if err != nil {
				return nil, nil, err
			}
			data, err := json.Marshal(history.Replacing(old, metav1.Now()))
			return &apps.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name}, Data: runtime.RawExtension{Raw: data}}, nil, err
		}, nil)
	switch {
	case isUnreadable(err):
		warning.AddWarning(ctx, "", "this workload's history cannot be decrypted, so it has no revision to undo to: restore the key that it was written with")
		return finish, nil
	case storage.IsFull(err): // The edit itself may be small enough, so say what is not.
		refusal, _ := errors.AsType[*apierrors.StatusError](err)
		status := refusal.Status()
		status.Message = "the pod template that this edit replaces cannot be added to the workload's history: " + status.Message
		return finish, &apierrors.StatusError{ErrStatus: status}
	}
	return finish, err
}

// isUnreadable is true if an EncryptionConfiguration has lost the key of a history, which must not keep its workload from being edited.
func isUnreadable(err error) bool {
	return apistorage.IsInternalError(err) || apistorage.IsCorruptObject(err)
}

// forget deletes a deleted workload's history. One that is left behind has another UID than the next workload of that name.
func (w *Workloads) forget(obj runtime.Object, options *metav1.DeleteOptions) {
	workload := obj.(metav1.Object)
	if dryrun.IsDryRun(options.DryRun) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err := w.histories.Delete(ctx, w.key(workload), &apps.ControllerRevision{}, nil, apistorage.ValidateAllObjectFunc, nil, apistorage.DeleteOptions{})
	if err != nil && !apistorage.IsNotFound(err) {
		klog.ErrorS(err, "Cannot delete a workload's history", "key", w.key(workload))
	}
}

func decode(stored *apps.ControllerRevision) (history revision.History, err error) {
	if len(stored.Data.Raw) > 0 {
		err = json.Unmarshal(stored.Data.Raw, &history)
	}
	return history, err
}

func (w *Workloads) history(ctx context.Context, workload revision.Workload) (revision.History, error) {
	stored := &apps.ControllerRevision{}
	if workload.Generation > 1 {
		if err := w.histories.Get(ctx, w.key(workload), apistorage.GetOptions{IgnoreNotFound: true}, stored); err != nil && !isUnreadable(err) {
			return revision.History{}, err
		}
	}
	return decode(stored)
}

// get returns a workload with its history. If there is none, its ObjectMeta is nil.
func (w *Workloads) get(ctx context.Context, namespace, name string) (revision.Workload, revision.History, error) {
	template, err := w.templates.Get(request.WithNamespace(ctx, namespace), name, &metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return revision.Workload{}, revision.History{}, nil
	} else if err != nil {
		return revision.Workload{}, revision.History{}, err
	}
	workload := workloadOf(template)
	history, err := w.history(ctx, workload)
	return workload, history, err
}

// ReplicaSetAt returns the ReplicaSet that a Deployment template had at a generation, or nil if the template is gone.
func (w *Workloads) ReplicaSetAt(ctx context.Context, namespace string, deployment metav1.OwnerReference, generation int64) (*podview.ReplicaSet, error) {
	workload, history, err := w.get(ctx, namespace, deployment.Name)
	if err != nil || workload.ObjectMeta == nil || workload.UID != deployment.UID {
		return nil, err
	}
	r := revision.At(history.Revisions(workload), generation)
	return &podview.ReplicaSet{Reference: revision.ReplicaSetReference(workload, r), Hash: r.Hash}, nil
}
