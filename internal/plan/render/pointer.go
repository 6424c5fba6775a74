package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/skein-dev/skein/internal/plan/authored"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// This file follows JSON pointers (RFC 6901) in a decoded object, where a JSON patch library would
// encode and decode the whole template for every overrider and cluster.

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// tokens splits a pointer. It returns none for one that does not start with a slash.
func tokens(pointer string) []string {
	rest, ok := strings.CutPrefix(pointer, "/")
	if !ok {
		return nil
	}
	parts := strings.Split(rest, "/")
	for i, part := range parts {
		parts[i] = unescape.Replace(part)
	}
	return parts
}

func errNoPlace(op policyv1alpha1.OverriderOperator, pointer string) error {
	if op == opAdd {
		return fmt.Errorf("cannot add at %q: its parent does not exist, or the index is out of range", pointer)
	}
	return fmt.Errorf("cannot %s %q: it does not exist", op, pointer)
}

// index reads a token as the index of one of length items. A negative index counts from the end.
func index(token string, length int) (int, bool) {
	i, err := strconv.Atoi(token)
	if err != nil || strconv.Itoa(i) != token {
		return 0, false
	}
	if i < 0 {
		i += length
	}
	return i, i >= 0 && i < length
}

// patchList carries out an operation on the item of a list that token names.
func patchList[T any](list []T, token string, op policyv1alpha1.OverriderOperator, value T) ([]T, bool) {
	places := len(list)
	if op == opAdd {
		places++ // The index is the one that the new item will have.
		if token == "-" {
			token = "-1"
		}
	}
	i, ok := index(token, places)
	switch {
	case !ok:
		return list, false
	case op == opAdd:
		return slices.Insert(list, i, value), true
	case op == opRemove:
		return slices.Delete(list, i, i+1), true
	default:
		list[i] = value
		return list, true
	}
}

// child returns what a token names in a map or a list.
func child(node any, token string) (any, bool) {
	switch node := node.(type) {
	case map[string]any:
		value, ok := node[token]
		return value, ok
	case []any:
		if i, ok := index(token, len(node)); ok {
			return node[i], true
		}
	}
	return nil, false
}

// patch carries out one operation of a JSON patch (RFC 6902) in place.
func patch(obj map[string]any, pointer string, op policyv1alpha1.OverriderOperator, value any) error {
	if path := tokens(pointer); len(path) > 0 {
		if _, ok := patchNode(obj, path, op, value); ok {
			return nil
		}
	}
	return errNoPlace(op, pointer)
}

// patchNode returns the patched node, which is a new one if it is a list whose length changed.
func patchNode(node any, path []string, op policyv1alpha1.OverriderOperator, value any) (any, bool) {
	token := path[0]
	next, present := child(node, token)
	if len(path) > 1 {
		patched, ok := patchNode(next, path[1:], op, value)
		if !ok {
			return node, false
		}
		op, value = opReplace, patched
	}
	switch node := node.(type) {
	case []any:
		return patchList(node, token, op, value)
	case map[string]any:
		if op == opRemove {
			delete(node, token)
		} else if op == opAdd || present {
			node[token] = value
		}
		return node, op == opAdd || present
	}
	return node, false
}

// editText replaces the string at a pointer with what edit makes of it.
func editText(obj map[string]any, pointer string, edit func(string) (string, error)) error {
	var node any = obj
	for _, token := range tokens(pointer) {
		node, _ = child(node, token)
	}
	text, ok := node.(string)
	if !ok {
		return fmt.Errorf("there is no string at %q", pointer)
	}
	text, err := edit(text)
	if err != nil {
		return err
	}
	return patch(obj, pointer, opReplace, text)
}

// fieldPath returns the path of the field that a patch has just set.
func fieldPath(obj map[string]any, pointer string) (path fieldpath.Path) {
	var node any = obj
	for _, token := range tokens(pointer) {
		step := fieldpath.FieldNameElement(token)
		if list, isList := node.([]any); isList {
			if token == "-" {
				token = "-1"
			}
			i, _ := index(token, len(list))
			step = authored.Item(i, list[i])
		}
		node, _ = child(node, token)
		path = append(path, step)
	}
	return path
}
