package custom

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skein-dev/skein/internal/plan/interpreter"
	"github.com/skein-dev/skein/internal/plan/interpreter/script"
	configv1alpha1 "github.com/skein-dev/skein/pkg/apis/config/v1alpha1"
)

// Check compiles a script and runs it, and returns an error unless it defines its function.
func Check(ctx context.Context, rule configv1alpha1.Rule) error {
	program, err := script.Compile(rule.Script.LuaScript)
	if err != nil {
		return err
	}
	return program.Check(ctx, modules(""), rule.Function)
}

// newLua compiles a script at its first call, outside the registry's lock.
func newLua(rule configv1alpha1.Rule) evaluator {
	compile := sync.OnceValues(func() (*script.Program, error) { return script.Compile(rule.Script.LuaScript) })
	return func(ctx context.Context, r request) (*answer, error) {
		program, err := compile()
		if err != nil {
			return nil, err
		}
		var args []any
		if err := convert(argumentsOf(r), &args); err != nil {
			return nil, err
		}
		var a answer
		into := a.resultsOf(r.Operation)
		results, err := program.Call(ctx, modules(r.Namespace), rule.Function, len(into), args...)
		if err != nil {
			return nil, err
		}
		for i, result := range results {
			if err := convert(result, into[i]); err != nil {
				return nil, fmt.Errorf("its result has the wrong form: %w", err)
			}
		}
		return &a, nil
	}
}

func argumentsOf(r request) []any {
	switch r.Operation {
	case configv1alpha1.ReviseReplica:
		return []any{r.Object, r.Replicas}
	case configv1alpha1.Retain:
		return []any{r.Object, r.ObservedObject}
	case configv1alpha1.AggregateStatus:
		return []any{r.Object, r.AggregatedStatus}
	default:
		return []any{r.Object}
	}
}

// resultsOf returns where each result of an operation's function goes.
func (a *answer) resultsOf(operation configv1alpha1.Operation) []any {
	switch operation {
	case configv1alpha1.InterpretReplica:
		return []any{&a.Replicas, &a.ReplicaRequirements}
	case configv1alpha1.InterpretComponent:
		return []any{&a.Components}
	case configv1alpha1.InterpretStatus:
		return []any{&a.RawStatus}
	case configv1alpha1.InterpretHealth:
		return []any{&a.Healthy}
	case configv1alpha1.InterpretDependency:
		return []any{&a.Dependencies}
	default:
		return []any{(*json.RawMessage)(&a.object)}
	}
}

// convert copies a value into another type with the same JSON. Integers stay integers.
func convert(from, into any) error {
	_, isQuantity := into.(*resource.Quantity)
	if err := interpreter.CheckQuantities(from, isQuantity); err != nil {
		return err
	}
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(text, into)
}
