package inspect

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A table has the rows of one resource, from all members.
type table struct {
	metav1.Table
	mapping *meta.RESTMapping
}

// merge makes one table of each resource that has rows. Members of different versions may have different
// columns, so cells are matched by their column's name.
func merge(answers []answer) ([]*table, error) {
	var tables []*table
	for _, a := range answers {
		part, err := tableOf(a.object)
		if err != nil {
			return nil, fmt.Errorf("the table from %s cannot be read: %w", a.cluster, err)
		}
		if len(part.Rows) == 0 || len(part.ColumnDefinitions) == 0 {
			continue
		}
		i := slices.IndexFunc(tables, func(t *table) bool { return t.mapping.Resource.GroupResource() == a.mapping.Resource.GroupResource() })
		if i < 0 {
			columns := []metav1.TableColumnDefinition{part.ColumnDefinitions[0], {Name: "CLUSTER", Type: "string"}}
			i, tables = len(tables), append(tables, &table{metav1.Table{ColumnDefinitions: columns}, a.mapping})
		}
		tables[i].add(a.cluster, part)
	}
	return tables, nil
}

// clusterColumn is the index of the CLUSTER column, which follows the name.
const clusterColumn = 1

func (t *table) add(cluster string, part *metav1.Table) {
	var places []int
	for _, column := range part.ColumnDefinitions {
		places = append(places, t.place(column, places))
	}
	for _, row := range part.Rows {
		cells := slices.Repeat([]any{"<none>"}, len(t.ColumnDefinitions))
		cells[clusterColumn] = cluster
		for i, cell := range row.Cells[:min(len(row.Cells), len(places))] {
			cells[places[i]] = cell
		}
		row.Cells = cells
		t.Rows = append(t.Rows, row)
	}
}

// place returns the index of a column, and adds the column if it is new. A custom resource may have two columns of one name, or a
// CLUSTER column of its own.
func (t *table) place(column metav1.TableColumnDefinition, taken []int) int {
	for i, known := range t.ColumnDefinitions {
		if known.Name == column.Name && i != clusterColumn && !slices.Contains(taken, i) {
			return i
		}
	}
	t.ColumnDefinitions = append(t.ColumnDefinitions, column)
	for i := range t.Rows {
		t.Rows[i].Cells = append(t.Rows[i].Cells, "<none>")
	}
	return len(t.ColumnDefinitions) - 1
}

// tableOf decodes a server's table. An aggregated API may send the object instead, which then gets a row with its name.
func tableOf(object *unstructured.Unstructured) (*metav1.Table, error) {
	if object.GroupVersionKind() != metav1.SchemeGroupVersion.WithKind("Table") {
		return &metav1.Table{
			ColumnDefinitions: []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}},
			Rows:              []metav1.TableRow{{Cells: []any{object.GetName()}, Object: runtime.RawExtension{Object: object}}},
		}, nil
	}
	t := &metav1.Table{}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, t)
	for i := 0; i < len(t.Rows) && err == nil; i++ {
		// The printer takes namespaces and labels from these.
		if row := &t.Rows[i].Object; row.Raw != nil {
			row.Object, err = runtime.Decode(unstructured.UnstructuredJSONScheme, row.Raw)
		}
	}
	return t, err
}
