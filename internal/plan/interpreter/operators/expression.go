package operators

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
)

// expression is CEL over a resource's metadata, spec and status, each of which is a map even if the resource lacks it.
type expression struct{ program cel.Program }

var sections = []string{"metadata", "spec", "status"}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.OptionalTypes(), ext.Strings(), ext.Bindings(), ext.Math(), ext.Lists(),
		cel.Function("mebibytes", cel.Overload("mebibytes_string_string", []*cel.Type{cel.StringType, cel.StringType}, cel.IntType, cel.BinaryBinding(mebibytes))),
	}
	for _, name := range sections {
		options = append(options, cel.Variable(name, cel.MapType(cel.StringType, cel.DynType)))
	}
	return cel.NewEnv(options...)
})

// UnmarshalJSON compiles the expression.
func (e *expression) UnmarshalJSON(data []byte) error {
	var source string
	if err := json.Unmarshal(data, &source); err != nil {
		return err
	}
	env, err := environment()
	if err != nil {
		return err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		return issues.Err()
	}
	e.program, err = env.Program(ast)
	return err
}

// subject is a resource as expressions and paths read it. It has no nulls, so that a field is either absent or usable.
type subject map[string]any

func subjectOf(obj map[string]any) subject {
	s := subject{}
	for _, name := range sections {
		fields, _ := obj[name].(map[string]any)
		s[name] = withoutNulls(fields)
	}
	return s
}

func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, child := range value {
			if child != nil && name != "managedFields" {
				fields[name] = withoutNulls(child)
			}
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, child := range value {
			items[i] = withoutNulls(child)
		}
		return items
	}
	return value
}

// evaluate returns an expression's result as a T, by way of JSON unless it is one already.
func evaluate[T any](e *expression, s subject) (result T, err error) {
	value, _, err := e.program.Eval(map[string]any(s))
	if err != nil {
		return result, err
	}
	if typed, ok := value.Value().(T); ok {
		return typed, nil
	}
	native, err := value.ConvertToNative(types.JSONValueType)
	if err != nil {
		return result, err
	}
	text, err := json.Marshal(native)
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(text, &result)
}

// holds evaluates a condition, which is false if there is none.
func (e *expression) holds(s subject) (bool, error) {
	if e == nil {
		return false, nil
	}
	return evaluate[bool](e, s)
}

var memorySize = regexp.MustCompile(`^(\d{1,15}(?:\.\d+)?) *(?:([kmgt])(?:i?b?|[a-z]{3}bytes)|(b)(?:ytes)?)?$`)

// mebibytes reads a size as the JVM's programs do, for which 512m and 2g are binary units. A bare number is in the given unit.
func mebibytes(size, bareUnit ref.Val) ref.Val {
	parts := memorySize.FindStringSubmatch(strings.ToLower(strings.TrimSpace(fmt.Sprint(size.Value()))))
	if parts == nil {
		return types.NewErr("%q is not a size of memory", size.Value())
	}
	unit := parts[2] + parts[3]
	if unit == "" {
		unit = fmt.Sprint(bareUnit.Value())
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // The pattern matches only numbers.
	return types.Double(math.Ceil(number * math.Pow(1024, float64(strings.Index("bkmgt", unit)-2)))).ConvertToType(types.IntType)
}
