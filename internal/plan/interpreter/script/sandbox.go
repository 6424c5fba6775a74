package script

import (
	"regexp"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/pm"
)

// maxSubject is the longest text that a pattern is matched against. The matcher recurses for each byte.
const maxSubject = 256 << 10

// maxCaptures is Lua's own limit, which gopher-lua lacks.
const maxCaptures = 32

// allowed lists the names that a script can use in each library. Functions that a later gopher-lua adds stay hidden.
var allowed = map[string]string{
	"_G": `_G _VERSION assert error getfenv getmetatable ipairs next pairs pcall rawequal rawget rawset select
		setfenv setmetatable tonumber tostring type unpack xpcall math os string table`,
	"math": `abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min mod modf
		pi pow rad random sin sinh sqrt tan tanh`,
	"os":     "date time",
	"string": "__index byte char find format gfind gmatch gsub len lower match rep reverse sub upper",
	"table":  "concat getn insert maxn remove sort",
}

// sandbox is the Lua state of one call.
type sandbox struct {
	*lua.LState
	meter *meter
	// origins maps each table to the JSON list or object that it was made from.
	origins map[*lua.LTable]any
}

func newSandbox(modules Modules) *sandbox {
	state := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: maxCallDepth,
		RegistrySize: 256, RegistryGrowStep: 4096, RegistryMaxSize: maxStackValues,
	})
	s := &sandbox{LState: state, meter: &meter{state: state}, origins: map[*lua.LTable]any{}}
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenMath, lua.OpenOs, lua.OpenString, lua.OpenTable} {
		s.Push(s.NewFunction(open))
		s.Call(0, 0)
	}
	loaded := map[string]lua.LValue{}
	for name, keep := range allowed {
		library, names := s.library(name), strings.Fields(keep)
		library.ForEach(func(key, _ lua.LValue) {
			if !slices.Contains(names, key.String()) {
				library.RawSet(key, lua.LNil)
			}
		})
		loaded[name] = library
	}
	for name, functions := range modules {
		module := s.NewTable()
		for name, f := range functions {
			module.RawSetString(name, s.NewFunction(s.adapt(name, f)))
		}
		loaded[name] = module
	}
	s.SetGlobal("require", s.NewFunction(func(l *lua.LState) int {
		module, ok := loaded[l.CheckString(1)]
		if !ok {
			l.RaiseError("module %q not found", l.CheckString(1))
		}
		l.Push(module)
		return 1
	}))

	// These would act on the whole process, but a script that calls them should still run.
	nothing := s.NewFunction(func(*lua.LState) int { return 0 })
	s.SetGlobal("print", nothing)
	s.SetGlobal("collectgarbage", nothing)
	s.library("math").RawSetString("randomseed", nothing)
	s.meterLibraries()
	return s
}

func (s *sandbox) library(name string) *lua.LTable { return s.GetGlobal(name).(*lua.LTable) }

// adapt makes a module's function callable from Lua.
func (s *sandbox) adapt(name string, f func([]any) (any, error)) lua.LGFunction {
	return func(l *lua.LState) int {
		args := make([]any, l.GetTop())
		for i := range args {
			var err error
			if args[i], err = s.toJSON(l.Get(i + 1)); err != nil {
				l.ArgError(i+1, err.Error())
			}
		}
		result, err := f(args)
		if err != nil {
			l.RaiseError("%s: %v", name, err)
		}
		tables := len(s.origins)
		l.Push(s.toLua(result))
		s.meter.spend(float64(tableBytes * (len(s.origins) - tables)))
		return 1
	}
}

// meterLibraries makes the library functions that allocate pay for it. One whose result can be far
// larger than its arguments pays before it runs.
func (s *sandbox) meterLibraries() {
	before := func(library, name string, pay func()) {
		f := s.library(library).RawGetString(name).(*lua.LFunction)
		run := f.GFunction
		f.GFunction = func(l *lua.LState) int {
			pay()
			return run(l)
		}
	}
	first := func() { s.meter.spendOn(s.Get(1)) }
	before("_G", "assert", func() { s.meter.spendOn(s.Get(2)) })
	before("_G", "error", first)
	before("_G", "rawset", func() { s.meter.spendOnKey(s.Get(1), s.Get(2)) })
	before("os", "date", func() { s.meter.spend(32 * float64(len(s.OptString(1, "")))) })
	before("string", "char", func() { s.meter.spend(float64(s.GetTop())) })
	before("string", "find", func() {
		if s.GetTop() != 4 || !s.ToBool(4) {
			s.checkSubject()
		}
	})
	before("string", "format", s.payForFormat)
	before("string", "gmatch", func() { s.payForMatches(-1) })
	before("string", "gsub", s.payForGsub)
	before("string", "lower", first)
	before("string", "match", func() { s.checkSubject() })
	before("string", "rep", func() { s.meter.spend(float64(len(s.CheckString(1))) * float64(s.CheckInt(2))) })
	before("string", "reverse", first)
	before("string", "upper", first)
	before("table", "concat", s.payForConcat)
	before("table", "insert", func() {
		if s.GetTop() > 2 {
			s.meter.spendOnKey(s.Get(1), lua.LNumber(s.CheckInt(2)))
		}
	})
}

// Go's fmt does the formatting, and would take wider fields than Lua, or repeat an argument.
var wideDirective = regexp.MustCompile(`%[-+ #0]*(\d{3}|\d*\.\d{3}|[\d.]*[*\[])`)

func (s *sandbox) payForFormat() {
	if wideDirective.MatchString(strings.ReplaceAll(s.CheckString(1), "%%", "")) {
		s.RaiseError("invalid format (width or precision too long)")
	}
	const widestField = 512
	for i := range s.GetTop() {
		s.meter.spend(widestField)
		s.meter.spendOn(s.Get(i + 1))
	}
}

func (s *sandbox) checkSubject() string {
	subject := s.CheckString(1)
	if len(subject) > maxSubject || len(s.CheckString(2)) > maxSubject {
		s.RaiseError("a pattern, and the text that it is matched against, may be at most %d KiB", maxSubject>>10)
	}
	if countCaptures(s.CheckString(2)) > maxCaptures {
		s.RaiseError("too many captures: a pattern may have %d", maxCaptures)
	}
	return subject
}

// countCaptures counts the opening parentheses that are neither escaped, balanced by %b, nor in a set.
func countCaptures(pattern string) (count int) {
	set := -1 // where the members of the open set begin; the first may be a ]
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case set < 0 && strings.HasPrefix(pattern[i:], "%b"):
			i += 3
		case c == '%':
			i++
		case set >= 0:
			if c == ']' && i > set {
				set = -1
			}
		case strings.HasPrefix(pattern[i:], "[^"):
			set = i + 2
		case c == '[':
			set = i + 1
		case c == '(':
			count++
		}
	}
	return count
}

// payForMatches charges for a pattern's matches, and returns their number. gopher-lua allocates them all before it uses the
// first.
func (s *sandbox) payForMatches(limit int) float64 {
	subject := s.checkSubject()
	matchBytes := slotBytes * (4 + countCaptures(s.CheckString(2)))
	if tooMany := maxMemory/matchBytes + 1; limit <= 0 || limit > tooMany {
		limit = tooMany // counting them allocates too
	}
	matches, _ := pm.Find(s.CheckString(2), []byte(subject), 0, limit) // the function itself reports a bad pattern
	s.meter.spend(float64(len(subject) + matchBytes*len(matches)))
	return float64(len(matches))
}

func (s *sandbox) payForGsub() {
	matches := s.payForMatches(s.OptInt(4, -1))
	var replace func(captures []lua.LValue) lua.LValue
	switch with := s.Get(3).(type) {
	case lua.LString:
		s.meter.spend(matches*float64(len(with)) + float64(strings.Count(string(with), "%")*len(s.CheckString(1))))
		return
	case *lua.LTable:
		replace = func(captures []lua.LValue) lua.LValue { return s.GetTable(with, captures[0]) }
	case *lua.LFunction:
		replace = func(captures []lua.LValue) lua.LValue {
			_ = s.CallByParam(lua.P{Fn: with, NRet: 1}, captures...) // unprotected, so it raises its error
			return s.Get(-1)
		}
	default:
		return
	}
	s.Replace(3, s.NewFunction(func(l *lua.LState) int {
		captures := make([]lua.LValue, l.GetTop())
		for i := range captures {
			captures[i] = l.Get(i + 1)
		}
		l.Push(replace(captures))
		s.meter.spendOn(l.Get(-1))
		return 1
	}))
}

func (s *sandbox) payForConcat() {
	table, separator := s.CheckTable(1), s.OptString(2, "")
	for i, last := max(1, s.OptInt(3, 1)), min(table.Len(), s.OptInt(4, table.Len())); i <= last; i++ {
		s.meter.spend(float64(len(separator) + len(lua.LVAsString(table.RawGetInt(i)))))
	}
}
