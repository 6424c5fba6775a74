package search

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/printers"
	printersinternal "k8s.io/kubernetes/pkg/printers/internalversion"
	printerstorage "k8s.io/kubernetes/pkg/printers/storage"
)

var kubernetesTables = printerstorage.TableConvertor{TableGenerator: printers.NewTableGenerator().With(printersinternal.AddHandlers)}

// table has the columns that Kubernetes gives one of its own kinds, or else the name and age. The cluster follows the name.
type table struct{ kind schema.GroupVersionKind }

func (t table) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	result, err := rest.NewDefaultTableConvertor(schema.GroupResource{}).ConvertToTable(ctx, obj, options)
	if err != nil {
		return nil, err
	}
	rows := slices.Clone(result.Rows)
	columns := result.ColumnDefinitions
	for i, row := range result.Rows {
		own, err := t.inKubernetes(ctx, row.Object.Object.(*unstructured.Unstructured), options)
		if err != nil || len(own.Rows) != 1 {
			rows, columns = result.Rows, result.ColumnDefinitions
			break
		}
		rows[i].Cells, columns = own.Rows[0].Cells, own.ColumnDefinitions
	}
	for i, row := range rows {
		rows[i].Cells = slices.Insert(row.Cells, 1, any(clusterOf(row.Object.Object)))
	}
	if len(columns) > 0 { // Later events of a watch have none.
		columns = slices.Concat(columns[:1], []metav1.TableColumnDefinition{{Name: "Cluster", Type: "string", Description: "The member that has the object."}}, columns[1:])
	}
	result.Rows, result.ColumnDefinitions = rows, columns
	return result, nil
}

// inKubernetes fails for a kind that is not Kubernetes' own.
func (t table) inKubernetes(ctx context.Context, obj *unstructured.Unstructured, options runtime.Object) (*metav1.Table, error) {
	typed, err := legacyscheme.Scheme.ConvertToVersion(obj, schema.GroupVersion{Group: t.kind.Group, Version: runtime.APIVersionInternal})
	if err != nil {
		return nil, err
	}
	return kubernetesTables.ConvertToTable(ctx, typed, options)
}
