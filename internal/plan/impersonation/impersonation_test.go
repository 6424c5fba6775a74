package impersonation

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestSubjectsAreThoseWhoseRoleOpensThatClustersProxy(t *testing.T) {
	const group = "apiGroups: [cluster.karmada.io], "
	for rule, opens := range map[string]bool{
		group + "resources: [clusters/proxy], verbs: [get]":                           true,
		group + "resources: [clusters/proxy], verbs: [create], resourceNames: [a, b]": true,
		group + "resources: ['*/proxy'], verbs: ['*']":                                true,
		"apiGroups: ['*'], resources: ['*'], verbs: ['*']":                            true,
		group + "resources: [clusters/proxy], verbs: ['*'], resourceNames: [b]":       false,
		group + "resources: [clusters/proxy], verbs: [list, watch]":                   false,
		group + "resources: [clusters, clusters/status], verbs: ['*']":                false,
		"apiGroups: [''], resources: ['*'], verbs: ['*']":                             false,
		"nonResourceURLs: ['*'], verbs: ['*']":                                        false,
	} {
		roles := map[string]*rbacv1.ClusterRole{"r": parse[*rbacv1.ClusterRole](t, "rules: [{"+rule+"}]")}
		bindings := parse[[]*rbacv1.ClusterRoleBinding](t, `
- {roleRef: {name: r}, subjects: [{kind: User, name: ann}]}
- {roleRef: {name: absent}, subjects: [{kind: User, name: bob}]}`)
		var want []rbacv1.Subject
		if opens {
			want = bindings[0].Subjects
		}
		if got := Subjects("a", bindings, func(name string) *rbacv1.ClusterRole { return roles[name] }); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", rule, got, want)
		}
	}
}

func TestRulesNameTheSubjectsAndOpenOnlyWhatAGroupNeeds(t *testing.T) {
	for subjects, want := range map[string]string{
		"":                                      "users[skein:administrator] groups[system:masters]",
		"{kind: Group, name: 'system:masters'}": "users[skein:administrator] groups[system:masters]",
		"{kind: User, name: zoe}, {kind: User, name: ann}, {kind: User, name: zoe}": "users[ann skein:administrator zoe] groups[system:masters]",
		"{kind: ServiceAccount, name: ci, namespace: a}":                            "users[skein:administrator] groups[system:masters] serviceaccounts[ci]",
		"{kind: User, name: 'system:serviceaccount:a:ci'}":                          "users[skein:administrator] groups[system:masters] serviceaccounts[ci]",
		"{kind: Group, name: dev}":                                                  "users[] groups[dev system:masters]",
		"{kind: Group, name: 'system:serviceaccounts:a'}":                           "users[skein:administrator] groups[system:masters system:serviceaccounts:a] serviceaccounts[]",
		"{kind: Group, name: 'system:authenticated'}":                               "users[] groups[system:authenticated system:masters] serviceaccounts[]",
	} {
		var got []string
		for _, rule := range Rules(parse[[]rbacv1.Subject](t, "["+subjects+"]")) {
			if !slices.Equal(rule.Verbs, []string{"impersonate"}) {
				t.Errorf("%s: grants %v", subjects, rule.Verbs)
			}
			if rule.APIGroups[0] == "" {
				got = append(got, fmt.Sprint(rule.Resources[0], rule.ResourceNames))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", subjects, got, want)
		}
	}
}

func TestACallerKeepsWhatMayBeImpersonatedAndLosesTheRest(t *testing.T) {
	const ann, dev = "{kind: User, name: ann}", "{kind: Group, name: dev}"
	for _, c := range []struct{ subjects, caller, want string }{
		{ann, "{name: ann, groups: [dev, 'system:authenticated']}", "ann [] map[]"},
		{ann, "{name: bob}", "refused"},
		{ann, "{name: 'system:serviceaccount:a:ann'}", "refused"},
		{dev, "{name: bob, groups: [ops, dev]}", "bob [dev] map[]"},
		{"{kind: ServiceAccount, name: ci, namespace: a}", "{name: 'system:serviceaccount:a:ci', groups: ['system:serviceaccounts']}", "system:serviceaccount:a:ci [] map[]"},
		{ann, "{name: ann, groups: ['system:masters']}", "ann [system:masters] map[]"},
		{ann, "{name: root, groups: ['system:masters']}", "skein:administrator [system:masters] map[fleet.skein.dev/user:[root]]"},
		{
			ann, "{name: ann, extra: {authentication.kubernetes.io/credential-id: [JTI=1], authentication.kubernetes.io/node-name: [node-0], fleet.skein.dev/user: [root]}}",
			"ann [] map[authentication.kubernetes.io/credential-id:[JTI=1]]",
		},
	} {
		got := "refused"
		if identity, ok := Identity(parse[*user.DefaultInfo](t, c.caller), Rules(parse[[]rbacv1.Subject](t, "["+c.subjects+"]"))); ok {
			got = fmt.Sprint(identity.GetName(), " ", identity.GetGroups(), " ", identity.GetExtra())
		}
		if got != c.want {
			t.Errorf("%s, where %s may: got %s, want %s", c.caller, c.subjects, got, c.want)
		}
	}
}
