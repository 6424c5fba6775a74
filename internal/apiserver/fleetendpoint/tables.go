package fleetendpoint

import (
	"context"
	"errors"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"
	deploymentstore "k8s.io/kubernetes/pkg/registry/apps/deployment/storage"
	replicasetstore "k8s.io/kubernetes/pkg/registry/apps/replicaset/storage"
	statefulsetstore "k8s.io/kubernetes/pkg/registry/apps/statefulset/storage"
	jobstore "k8s.io/kubernetes/pkg/registry/batch/job/storage"

	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

// countCopiesInTables makes the tables of workloads say what is wanted of all their copies. The groups must include the
// bindings'.
func countCopiesInTables(groups []*genericapiserver.APIGroupInfo) error {
	var bindings rest.Lister
	for _, group := range groups {
		if lister, ok := group.VersionedResourcesStorageMap[workv1alpha2.SchemeGroupVersion.Version]["resourcebindings"].(rest.Lister); ok {
			bindings = lister
		}
	}
	if bindings == nil {
		return errors.New("no group stores ResourceBindings")
	}
	for _, group := range groups {
		paths := group.VersionedResourcesStorageMap["v1"]
		for path, storage := range paths {
			if kind, store := workloadStore(storage); store != nil {
				store.TableConvertor = workloadTable{store.TableConvertor, kind, bindings}
				paths[path+"/status"] = statusWithTable{paths[path+"/status"].(statusStorage), store.TableConvertor}
			}
		}
	}
	return nil
}

// workloadStore returns the store of a kind whose table compares its status with its spec, or else nil.
func workloadStore(storage rest.Storage) (kind string, _ *genericregistry.Store) {
	switch s := storage.(type) {
	case *deploymentstore.REST:
		return "Deployment", s.Store
	case *statefulsetstore.REST:
		return "StatefulSet", s.Store
	case *replicasetstore.REST:
		return "ReplicaSet", s.Store
	case *jobstore.REST:
		return "Job", s.Store
	}
	return "", nil
}

// statusStorage is all of a status subresource but its table, which it takes from a private copy of the store.
type statusStorage interface {
	rest.Storage
	rest.Patcher
	rest.ResetFieldsStrategy
}

type statusWithTable struct {
	statusStorage
	rest.TableConvertor
}

// workloadTable is Kubernetes' table of one kind, corrected by the templates' bindings.
type workloadTable struct {
	rest.TableConvertor
	kind     string
	bindings rest.Lister
}

func (t workloadTable) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	table, err := t.TableConvertor.ConvertToTable(ctx, obj, options)
	if err != nil || len(table.Rows) == 0 {
		return table, err
	}
	bindings, err := t.bindingsOf(ctx, table.Rows)
	if err != nil {
		return nil, err // Without them, a row could say that all is ready when it is not.
	}
	for _, row := range table.Rows {
		if b := bindings[metadataOf(row).GetUID()]; b != nil {
			setWanted(row.Cells, row.Object.Object, b)
		}
	}
	return table, nil
}

// bindingsOf returns the rows' bindings by their templates' UIDs. It takes one list from the server's own watch cache, so it
// costs no request to etcd, and nothing while nobody asks for a table.
func (t workloadTable) bindingsOf(ctx context.Context, rows []metav1.TableRow) (map[types.UID]*workv1alpha2.ResourceBinding, error) {
	first, only := metadataOf(rows[0]), fields.Set{"spec.resource.kind": t.kind}
	if len(rows) == 1 {
		only["spec.resource.name"] = first.GetName()
	}
	namespace := first.GetNamespace()
	for _, row := range rows {
		if metadataOf(row).GetNamespace() != namespace {
			namespace = metav1.NamespaceAll
		}
	}
	list, err := t.bindings.List(request.WithNamespace(ctx, namespace), &metainternalversion.ListOptions{ResourceVersion: "0", FieldSelector: only.AsSelector()})
	if err != nil {
		return nil, err
	}
	items := list.(*workv1alpha2.ResourceBindingList).Items
	bindings := make(map[types.UID]*workv1alpha2.ResourceBinding, len(items))
	for i := range items {
		bindings[items[i].Spec.Resource.UID] = &items[i]
	}
	delete(bindings, "") // A watch's bookmark has no UID either.
	return bindings, nil
}

func metadataOf(row metav1.TableRow) metav1.Object { return row.Object.Object.(metav1.Object) }
