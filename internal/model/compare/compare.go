// Package compare compares API objects.
package compare

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Same is equality.Semantic.DeepEqual for values that are mostly identical. It tries the strict comparison first, since the
// semantic one walks a manifest or a copy's status byte by byte.
func Same[T any](a, b T) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}
