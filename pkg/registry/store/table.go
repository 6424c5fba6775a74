package store

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Column is one column of `kubectl get`.
type Column[T Object] struct {
	definition metav1.TableColumnDefinition
	cell       func(T) any
}

// Text is a column of strings.
func Text[T Object](name, description string, cell func(T) string) Column[T] {
	return Column[T]{
		definition: metav1.TableColumnDefinition{Name: name, Type: "string", Description: description},
		cell:       func(obj T) any { return cell(obj) },
	}
}

// Number is a column of integers.
func Number[T Object](name, description string, cell func(T) int32) Column[T] {
	return Column[T]{
		definition: metav1.TableColumnDefinition{Name: name, Type: "integer", Description: description},
		cell:       func(obj T) any { return int64(cell(obj)) },
	}
}

// Age is the column of the time since creation.
func Age[T Object]() Column[T] {
	return Text("Age", "The time since the object was created.", func(obj T) string {
		return metatable.ConvertToHumanReadableDateType(obj.GetCreationTimestamp())
	})
}

// Wide shows the column only with `-o wide`.
func (c Column[T]) Wide() Column[T] {
	c.definition.Priority = 1
	return c
}

// ConditionStatus is the cell for a condition. It is never empty, which would shift the columns that scripts count.
func ConditionStatus(conditions []metav1.Condition, conditionType string) string {
	if condition := meta.FindStatusCondition(conditions, conditionType); condition != nil {
		return string(condition.Status)
	}
	return string(metav1.ConditionUnknown)
}

// Empty is the cell for a value that is not set.
const Empty = "<none>"

type table[T Object] []Column[T]

func (t table[T]) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	rows, err := metatable.MetaToTableRow(obj, func(obj runtime.Object, _ metav1.Object, name, _ string) ([]any, error) {
		cells := []any{name}
		for _, column := range t {
			cells = append(cells, column.cell(obj.(T)))
		}
		return cells, nil
	})
	if err != nil {
		return nil, err
	}
	out := &metav1.Table{Rows: rows}
	switch obj := obj.(type) {
	case metav1.ListInterface:
		out.ResourceVersion = obj.GetResourceVersion()
		out.Continue = obj.GetContinue()
		out.RemainingItemCount = obj.GetRemainingItemCount()
	case T:
		out.ResourceVersion = obj.GetResourceVersion()
	}
	if options, ok := options.(*metav1.TableOptions); ok && options != nil && options.NoHeaders {
		return out, nil
	}
	out.ColumnDefinitions = []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name", Description: "The object's name."},
	}
	for _, column := range t {
		out.ColumnDefinitions = append(out.ColumnDefinitions, column.definition)
	}
	return out, nil
}
