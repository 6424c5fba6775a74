package script

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// Lua has no null, no integers, and one type for lists and objects. So each table remembers the JSON
// that it was made from, and what a script leaves alone comes back exactly as it went in.

// toLua converts a value of the types that an Unstructured contains.
func (s *sandbox) toLua(value any) lua.LValue {
	switch value := value.(type) {
	case bool:
		return lua.LBool(value)
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		table := s.CreateTable(len(value), 0)
		for i, item := range value {
			table.RawSetInt(i+1, s.toLua(item))
		}
		s.origins[table] = value
		return table
	case map[string]any:
		table := s.CreateTable(0, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) { // pairs follows this order, so a script's answer is steady
			table.RawSetString(key, s.toLua(value[key]))
		}
		s.origins[table] = value
		return table
	}
	return lua.LNil
}

func (s *sandbox) toJSON(value lua.LValue) (any, error) {
	return (&reader{origins: s.origins}).read(value, nil, 0)
}

// reader converts one value. Its error messages are written to follow the prefix "its result".
type reader struct {
	origins map[*lua.LTable]any
	bytes   int
}

// read converts value to JSON. was is the JSON value that the input had at the same position, or nil.
func (r *reader) read(value lua.LValue, was any, depth int) (any, error) {
	text, _ := value.(lua.LString)
	r.bytes += len(text) + len(`"",`)
	if r.bytes > maxResultBytes {
		return nil, fmt.Errorf("is larger than %d MiB", maxResultBytes>>20)
	}
	switch value := value.(type) {
	case *lua.LNilType:
		return nil, nil
	case lua.LBool:
		return bool(value), nil
	case lua.LString:
		return string(value), nil
	case lua.LNumber:
		return number(float64(value), was)
	case *lua.LTable:
		if depth == maxResultDepth {
			return nil, fmt.Errorf("contains itself, or is more than %d tables deep", maxResultDepth)
		}
		return r.table(value, was, depth+1)
	}
	return nil, fmt.Errorf("contains a %s, which JSON cannot represent", value.Type())
}

func number(n float64, was any) (any, error) {
	if exact, ok := was.(int64); ok && float64(exact) == n {
		return exact, nil
	}
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		return nil, errors.New("contains a number that is not finite")
	case n == math.Trunc(n) && math.Abs(n) < math.MaxInt64:
		return int64(n), nil
	}
	return n, nil
}

// table converts a table to a list or an object. It returns nil for an empty table that could be either: Kubernetes reads a
// missing list or object as empty, but rejects a list in place of an object, and the reverse.
func (r *reader) table(table *lua.LTable, was any, depth int) (any, error) {
	origin, given := r.origins[table]
	if given {
		was = origin
	}
	var names []string
	items := 0
	table.ForEach(func(key, _ lua.LValue) {
		if name, ok := key.(lua.LString); ok {
			names = append(names, string(name))
		} else {
			items++
		}
	})
	wasList, isList := was.([]any)
	wasObject, isObject := was.(map[string]any)
	switch {
	case items > 0 && len(names) > 0:
		return nil, errors.New("contains a table that is both a list and an object")
	case items > 0 || isList && len(names) == 0:
		return r.list(table, items, wasList, given, depth)
	case len(names) == 0 && !isObject:
		return nil, nil
	}

	object := make(map[string]any, len(names))
	for name, value := range wasObject {
		if given && value == nil {
			object[name] = nil
		}
	}
	for _, name := range names {
		r.bytes += len(name)
		value, err := r.read(table.RawGetString(name), wasObject[name], depth)
		if err != nil {
			return nil, err
		}
		if value != nil {
			object[name] = value
		}
	}
	return object, nil
}

// list reads a table of that many items. It may have gaps only where the list that it was made from had nulls.
func (r *reader) list(table *lua.LTable, items int, was []any, given bool, depth int) ([]any, error) {
	list := make([]any, 0, items)
	for i := 0; ; i++ {
		var before any
		if i < len(was) {
			before = was[i]
		}
		switch item := table.RawGetInt(i + 1); {
		case item != lua.LNil:
			value, err := r.read(item, before, depth)
			if err != nil {
				return nil, err
			}
			if value == nil {
				value = map[string]any{}
			}
			list, items = append(list, value), items-1
		case given && i < len(was) && before == nil:
			list = append(list, nil)
		case items > 0:
			return nil, errors.New("contains a list with a gap, or a key that is neither a string nor a position")
		default:
			return list, nil
		}
	}
}
