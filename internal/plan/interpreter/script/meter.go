package script

import (
	"context"
	"fmt"

	lua "github.com/yuin/gopher-lua"
)

// What gopher-lua allocates, roughly.
const (
	tableBytes = 1 << 10
	slotBytes  = 16
)

var (
	errSteps  = fmt.Errorf("%w after %d instructions: look for an endless loop", ErrLimit, maxSteps)
	errMemory = fmt.Errorf("%w for making more than %d MiB of strings and tables", ErrLimit, maxMemory>>20)
)

// meter counts what one call spends. It is the VM's context: once it is cancelled every instruction
// fails, so a script cannot use pcall to continue past a limit.
type meter struct {
	context.Context
	state *lua.LState
	stop  context.CancelCauseFunc
	steps int
	bytes float64 // a script can ask for more than fits in an integer
}

func (m *meter) start(ctx context.Context) {
	m.Context, m.stop = context.WithCancelCause(ctx)
	m.state.SetContext(m)
}

// Done is called by the VM before each instruction.
func (m *meter) Done() <-chan struct{} {
	m.steps++
	if m.steps == maxSteps {
		m.stop(errSteps)
	}
	return m.Context.Done()
}

// spend raises a Lua error if the call cannot afford that many bytes. Memory that becomes garbage still counts.
func (m *meter) spend(bytes float64) {
	m.bytes += max(0, bytes)
	if m.bytes > maxMemory {
		m.stop(errMemory)
		m.state.RaiseError("not enough memory")
	}
}

// spendOn pays for a value that is new, or about to be copied.
func (m *meter) spendOn(value lua.LValue) {
	switch value := value.(type) {
	case lua.LString:
		m.spend(float64(len(value)))
	case *lua.LTable:
		m.spend(float64(tableBytes + slotBytes*value.Len()))
	}
}

// spendOnKey charges for setting a key. For an integer key, gopher-lua allocates every array slot below it.
func (m *meter) spendOnKey(table, key lua.LValue) {
	index, ok := key.(lua.LNumber)
	if !ok || !(index < lua.LNumber(lua.MaxArrayIndex)) {
		return
	}
	if table, ok := table.(*lua.LTable); ok {
		index -= lua.LNumber(table.Len())
	}
	m.spend(slotBytes * float64(index))
}
