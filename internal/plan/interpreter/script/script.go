// Package script runs users' Lua on JSON values, within limits on time, stack, memory and result size.
// A script can read the clock, and reaches nothing else: no file, network, process or other script.
// The package knows nothing of Kubernetes.
package script

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// MaxSourceBytes is the longest script.
const MaxSourceBytes = 64 << 10

// The limits on one call.
const (
	maxTime        = time.Second
	maxSteps       = 5_000_000
	maxMemory      = 64 << 20
	maxCallDepth   = 200
	maxStackValues = 1 << 17
	maxResultBytes = 4 << 20
	maxResultDepth = 100
)

// ErrLimit is wrapped by the error of a call that was stopped. Such an error quotes no value.
var ErrLimit = errors.New("the script was stopped")

var errTime = fmt.Errorf("%w after running for %v", ErrLimit, maxTime)

// Program is a compiled script. It is safe for concurrent use, and no call sees what another did.
type Program struct {
	chunk *lua.FunctionProto
	// stuck counts the calls that were given up on and have yet to end.
	stuck atomic.Int32
}

// Modules are what require finds, by name. Their functions take and return JSON values.
type Modules map[string]map[string]func(args []any) (any, error)

// Compile parses a script without running any of it.
func Compile(source string) (*Program, error) {
	if len(source) > MaxSourceBytes {
		return nil, fmt.Errorf("the script is %d bytes, and may be at most %d", len(source), MaxSourceBytes)
	}
	const name = "script"
	statements, err := parse.Parse(strings.NewReader(strings.TrimPrefix(source, "\ufeff")), name)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	}
	chunk, err := lua.Compile(instrument(statements), name)
	if err != nil {
		return nil, err
	}
	return &Program{chunk: chunk}, nil
}

// Call runs the script, then one of its global functions, and returns that many of its results.
func (p *Program) Call(ctx context.Context, modules Modules, function string, results int, args ...any) ([]any, error) {
	s := newSandbox(modules)
	values := make([]lua.LValue, len(args))
	for i, arg := range args {
		values[i] = s.toLua(arg)
	}
	err := p.run(ctx, s, function, func(f lua.LValue) error {
		return s.CallByParam(lua.P{Fn: f, NRet: results, Protect: true}, values...)
	})
	if err != nil {
		return nil, err
	}
	returned := make([]any, results)
	for i := range returned {
		if returned[i], err = s.toJSON(s.Get(i - results)); err != nil {
			return nil, fmt.Errorf("its result %w", err)
		}
	}
	return returned, nil
}

// Check runs the script, and returns an error unless it defines the function.
func (p *Program) Check(ctx context.Context, modules Modules, function string) error {
	return p.run(ctx, newSandbox(modules), function, func(lua.LValue) error { return nil })
}

// run loads the script into s, and passes the named function to use. Lua can be stopped between two instructions but not during
// a pattern match, so a goroutine that times out may have to be abandoned. The program then refuses calls until that goroutine
// has ended, which bounds the CPU that it can use.
func (p *Program) run(ctx context.Context, s *sandbox, function string, use func(lua.LValue) error) error {
	if p.stuck.Load() > 0 {
		return errTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, errTime)
	defer cancel()
	s.meter.start(ctx)

	done := make(chan error, 1)
	go func() {
		err := s.CallByParam(lua.P{Fn: s.NewFunctionFromProto(p.chunk), Protect: true}, s.hooks()...)
		f := s.G.Global.RawGetString(function)
		switch {
		case err != nil:
			done <- err
		case f.Type() != lua.LTFunction:
			done <- fmt.Errorf("the script defines no global function %s", function)
		default:
			done <- use(f)
		}
	}()
	select {
	case err := <-done:
		if cause := context.Cause(s.meter.Context); cause != nil {
			return cause
		}
		if raised, ok := errors.AsType[*lua.ApiError](err); ok {
			return errors.New(raised.Object.String()) // without the traceback
		}
		return err
	case <-ctx.Done():
		p.stuck.Add(1)
		go func() {
			<-done
			p.stuck.Add(-1)
		}()
		return context.Cause(ctx)
	}
}
