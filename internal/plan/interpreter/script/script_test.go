package script

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
)

// run calls a function with that body on one JSON argument, x.
func run(t *testing.T, body, argument string) (any, error) {
	t.Helper()
	program, err := Compile("function F(x) " + body + " end")
	if err != nil {
		t.Fatal(err)
	}
	echo := Modules{"kube": {"echo": func(args []any) (any, error) { return args, nil }}}
	results, err := program.Call(t.Context(), echo, "F", 1, parseJSON(t, argument))
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func parseJSON(t *testing.T, text string) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestValuesKeepTheirShape(t *testing.T) {
	const awkward = `{"list":[],"map":{},"null":null,"gaps":[null,1,null],"big":9007199254740993,"half":0.5,"text":"[]","deep":[[],{}]}`
	for name, c := range map[string]struct{ body, in, want string }{
		"untouched":                 {"return x", awkward, awkward},
		"arithmetic gives integers": {"return {x * 2, x / 2}", "3", "[6,1.5]"},
		"a moved empty list":        {"return {b = x.a}", `{"a":[]}`, `{"b":[]}`},
		"an emptied list":           {"table.remove(x.a) return x", `{"a":[1]}`, `{"a":[]}`},
		"replaced by empty tables":  {"x.a, x.b = {}, {} return x", `{"a":[1],"b":{"c":1}}`, `{"a":[],"b":{}}`},
		"a new empty table":         {"x.a = {} return x", `{}`, `{}`},
		"a null that is set":        {"x.a = x.a or 1 return x", `{"a":null}`, `{"a":1}`},
		"a removed field":           {"x.a = nil return x", `{"a":1}`, `{}`},
		"pairs is in order":         {"local s = '' for k in pairs(x) do s = s .. k end return s", `{"c":1,"a":1,"b":1}`, `"abc"`},
		"a module":                  {"return require('kube').echo(x, 'b')", `{"a":[]}`, `[{"a":[]},"b"]`},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := run(t, c.body, c.in)
			if want := parseJSON(t, c.want); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %#v, %v; want %#v", got, err, want)
			}
		})
	}
}

func TestMeteringDoesNotChangeWhatLuaMeans(t *testing.T) {
	for body, want := range map[string]string{
		"local function two() return 'a', 'b' end return two() .. 1 .. two()":                      `"a1a"`,
		"local function two() return 1, 2 end return {two(), two()}":                               `[1,1,2]`,
		"local n, t = 0, {} local function f() n = n + 1 return t end f()[1] = 7 return {n, t[1]}": `[1,7]`,
		"local t = {1, 2} t[1], t[2] = t[2], t[1] return t":                                        `[2,1]`,
		"local t = {[1] = 'a', ['b' .. 'c'] = nil} return t":                                       `["a"]`,
		"return setmetatable({}, {__concat = function(_, b) return b end}) .. 'z'":                 `"z"`,
		"local t = {a = {}} for i = 1, 20000 do t.a[#t.a + 1] = i end return #t.a":                 `20000`,
		"return {(('a-b'):gsub('%a', {a = 1})), (('a-b'):gsub('(%a)%-(%a)', '%2%1'))}":             `["1-b","ba"]`,
		"return #('((()'):rep(40):match(('%([(][^](]?%b()'):rep(40))":                              `160`,
		"return (('a b'):gsub('%a', string.upper))":                                                `"A B"`,
		"local t = {} for w in ('a b'):gmatch('%a') do table.insert(t, 1, w) end return t":         `["b","a"]`,
		"print('quiet') return string.format('%5.2f%%100 %s', 1, table.concat({1, 2}, ','))":       `" 1.00%100 1,2"`,
		"return os.date('!%Y', 86400 * 366) .. type(os.time())":                                    `"1971number"`,
	} {
		if got, err := run(t, body, "null"); err != nil || !reflect.DeepEqual(got, parseJSON(t, want)) {
			t.Errorf("%s: got %#v, %v; want %s", body, got, err, want)
		}
	}
}

func TestAScriptReachesNothingOutside(t *testing.T) {
	for _, name := range strings.Fields(`io debug package coroutine channel dofile loadfile load loadstring module newproxy _printregs
		os.execute os.exit os.getenv os.setenv os.remove os.rename os.tmpname string.dump
		require('os').execute getfenv(0).io getfenv(pcall).dofile getmetatable('').__index.dump`) {
		if got, err := run(t, "return type("+name+")", "null"); got != "nil" {
			t.Errorf("%s is %v, %v", name, got, err)
		}
	}
	if _, err := run(t, "require('io')", "null"); err == nil || !strings.Contains(err.Error(), "not found") {
		t.Errorf("require('io') gave %v", err)
	}
}

func TestARunawayScriptIsStopped(t *testing.T) {
	const big = "local s = ('x'):rep(1e6) "
	for body, want := range map[string]error{
		"while true do end": errSteps,
		"while true do pcall(function() while true do end end) end":                 errSteps,
		"local function f() return f() end f()":                                     errSteps,
		"return ('x'):rep(1e12)":                                                    errMemory,
		"pcall(string.rep, 'x', 1e12) return 1":                                     errMemory,
		"local s = 'x' while true do s = s .. s end":                                errMemory,
		"local t = {} while true do t = {t} end":                                    errMemory,
		"local t = {} t[6e7] = 1":                                                   errMemory,
		"return {[6e7] = 1}":                                                        errMemory,
		"('x'):rep(2e5):gmatch(('()'):rep(32))":                                     errMemory,
		"rawset({}, 6e7, 1)":                                                        errMemory,
		"table.insert({}, 6e7, 1)":                                                  errMemory,
		big + "return ('y'):rep(1000):gsub('.', s)":                                 errMemory,
		big + "return ('y'):rep(1000):gsub('.', {y = s})":                           errMemory,
		big + "local t = {} for i = 1, 1000 do t[i] = s end return table.concat(t)": errMemory,
	} {
		// On a busy machine the clock may win.
		if _, err := run(t, body, "null"); !errors.Is(err, want) && !errors.Is(err, errTime) {
			t.Errorf("%s: got %v, want %v", body, err, want)
		}
	}
}

func TestAProgramThatIsStuckInAPatternTakesNoCalls(t *testing.T) {
	program, err := Compile("function F(n) while n > 0 do ('a'):rep(n):find(('a?'):rep(n) .. ('a'):rep(n)) end end")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := program.Call(t.Context(), nil, "F", 0, int64(22)); !errors.Is(err, errTime) {
		t.Errorf("got %v, want %v", err, errTime)
	}
	program.stuck.Add(1)
	if _, err := program.Call(t.Context(), nil, "F", 0, int64(0)); !errors.Is(err, errTime) {
		t.Errorf("the next call gave %v, want %v", err, errTime)
	}
}

func TestAFailureSaysWhatWentWrong(t *testing.T) {
	for body, want := range map[string]string{
		"\n\nreturn x.a.b .. 'c'":                                "script:3:",
		"local function f() return 1 + f() end f()":              "stack overflow",
		"return unpack({}, 1, 1e7)":                              "overflow",
		"return ('%999999d'):format(1)":                          "width or precision",
		"return ('x'):rep(1e6):match('.*')":                      "at most 256 KiB",
		"return ('x'):rep(5e6)":                                  "larger than 4 MiB",
		"local t = {1} for i = 1, 60 do t = {t, t} end return t": "larger than 4 MiB",
		"x.x = x return x":                                       "contains itself",
		"return {1, a = 2}":                                      "both a list and an object",
		"return {1, nil, 3}":                                     "gap",
		"('x'):rep(2e5):gmatch(('()'):rep(5e4))":                 "too many captures",
		"('x'):match('[]%]]%b[[' .. ('()'):rep(33))":             "too many captures",
		"return {0/0}":                                           "not finite",
		"return {F}":                                             "contains a function",
	} {
		if _, err := run(t, body, "{}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestCallsShareNoState(t *testing.T) {
	program, err := Compile("\ufefffunction F()\r\n string.n = (string.n or 0) + 1\r\n return string.n end")
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if got, err := program.Call(t.Context(), nil, "F", 1); err != nil || got[0] != int64(1) {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	program, _ := Compile("function F(x) return x.spec.replicas end")
	for b.Loop() {
		if _, err := program.Call(b.Context(), nil, "F", 1, map[string]any{"spec": map[string]any{"replicas": int64(1)}}); err != nil {
			b.Fatal(err)
		}
	}
}
