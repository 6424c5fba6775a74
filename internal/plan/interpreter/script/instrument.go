package script

import (
	"reflect"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// gopher-lua cannot limit memory, so each expression that can allocate much is wrapped in a call to the
// meter; the limit on instructions bounds the rest.
// The hooks are locals of the chunk, under names that a script cannot spell.
const (
	valueHook = "(value)" // (value)(v) pays for v, and returns it
	keyHook   = "(key)"   // (key)(t, k) pays for setting t[k], and returns k
)

// hooks returns the chunk's arguments.
func (s *sandbox) hooks() []lua.LValue {
	return []lua.LValue{
		s.NewFunction(func(l *lua.LState) int {
			l.SetTop(1)
			s.meter.spendOn(l.Get(1))
			return 1
		}),
		s.NewFunction(func(l *lua.LState) int {
			l.SetTop(2)
			s.meter.spendOnKey(l.Get(1), l.Get(2))
			return 1
		}),
	}
}

func instrument(chunk []ast.Stmt) []ast.Stmt {
	walk(reflect.ValueOf(chunk))
	declare := &ast.LocalAssignStmt{Names: []string{valueHook, keyHook}, Exprs: []ast.Expr{&ast.Comma3Expr{}}}
	return append([]ast.Stmt{declare}, chunk...)
}

// walk rewrites a syntax tree from the leaves up. The ast package has no visitor.
func walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			walk(v.Field(i))
		}
	case reflect.Pointer:
		walk(v.Elem())
	case reflect.Interface:
		if !v.IsNil() {
			walk(v.Elem())
			v.Set(reflect.ValueOf(metered(v.Interface().(ast.PositionHolder))))
		}
	}
}

func metered(node ast.PositionHolder) ast.PositionHolder {
	switch node := node.(type) {
	case *ast.StringConcatOpExpr:
		node.Lhs = call(valueHook, node.Lhs)
		if _, chained := node.Rhs.(*ast.StringConcatOpExpr); !chained {
			node.Rhs = call(valueHook, node.Rhs)
		}
	case *ast.TableExpr:
		for _, field := range node.Fields {
			field.Key = meteredKey(nil, field.Key)
		}
		return call(valueHook, node)
	case *ast.AssignStmt:
		for _, target := range node.Lhs {
			if target, ok := target.(*ast.AttrGetExpr); ok {
				target.Key = meteredKey(target.Object, target.Key)
			}
		}
	}
	return node
}

func meteredKey(table, key ast.Expr) ast.Expr {
	if _, text := key.(*ast.StringExpr); text || key == nil {
		return key
	}
	if !repeatable(table) {
		table = &ast.NilExpr{}
	}
	return call(keyHook, table, key)
}

// repeatable reports whether evaluating an expression a second time calls nothing.
func repeatable(expr ast.Expr) bool {
	switch expr := expr.(type) {
	case *ast.IdentExpr, ast.ConstExpr:
		return true
	case *ast.AttrGetExpr:
		return repeatable(expr.Object) && repeatable(expr.Key)
	}
	return false
}

func call(hook string, args ...ast.Expr) ast.Expr {
	function := &ast.IdentExpr{Value: hook}
	expr := &ast.FuncCallExpr{Func: function, Args: args, AdjustRet: true}
	for _, node := range []ast.Expr{function, expr} {
		node.SetLine(args[len(args)-1].Line())
		node.SetLastLine(node.Line())
	}
	return expr
}
