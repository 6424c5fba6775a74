package render

import "testing"

func TestACreateOnlyFieldGetsTheMembersValue(t *testing.T) {
	for name, c := range map[string]struct{ pointer, desired, live, want string }{
		"that it has changed":                {"/spec/replicas", "replicas: 1, a: 1", "replicas: 5, a: 2", "replicas: 5, a: 1"},
		"that it has removed":                {"/spec/replicas", "replicas: 1, a: 1", "a: 2", "a: 1"},
		"that the template has dropped":      {"/spec/a/b", "c: 1", "a: {b: 2, d: 3}", "a: {b: 2}, c: 1"},
		"that neither has":                   {"/spec/a/b", "c: 1", "c: 2", "c: 1"},
		"in each item, found by its name":    {"/spec/l/*/v", "l: [{name: a, v: 1}, {name: b, v: 1}]", "l: [{name: z, v: 9}, {name: b, v: 2}]", "l: [{name: a, v: 1}, {name: b, v: 2}]"},
		"in one item, found by its position": {"/spec/l/-1/v", "l: [{v: 1}, {v: 1}]", "l: [{v: 2}, {v: 3}]", "l: [{v: 1}, {v: 3}]"},
		"in each item of a repeated name":    {"/spec/l/*/v", "l: [{name: a, v: 1}, {name: a, v: 1}]", "l: [{name: a, v: 2}, {name: a, v: 3}]", "l: [{name: a, v: 2}, {name: a, v: 3}]"},
		"but not below a scalar":             {"/spec/a/b", "a: 1", "a: {b: 2}", "a: 1"},
	} {
		t.Run(name, func(t *testing.T) {
			desired := object(t, "spec: {"+c.desired+"}")
			LeaveToMember(desired, object(t, "spec: {"+c.live+"}"), []string{c.pointer})
			equal(t, object(t, "spec: {"+c.want+"}"), desired)
		})
	}
}
