package advice

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/model/template"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

func TestEachCommandNamesItsObjectExactly(t *testing.T) {
	rollout := func(namespace string, phase fleetv1alpha1.RolloutPhase) []Action {
		return ForRollout(types.NamespacedName{Namespace: namespace, Name: "web"}, &fleetv1alpha1.RolloutStatus{Phase: phase, Stage: "prod", Revision: 2})
	}
	finalizers := func(names ...string) []Action {
		_, actions := ForFinalizers(template.Key{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, names)
		return actions
	}
	for _, tc := range []struct {
		got  []Action
		want string
	}{
		{rollout("shop", fleetv1alpha1.RolloutAwaitingApproval), "skein rollout approve web -n shop --stage prod --revision 2"},
		{rollout("", fleetv1alpha1.RolloutPaused), "skein rollout resume clusterrolloutpolicy/web"},
		{rollout("shop", fleetv1alpha1.RolloutRolledBack), "skein rollout undo web -n shop; skein rollout resume web -n shop"},
		{rollout("shop", fleetv1alpha1.RolloutProgressing), ""},
		{
			ForSuspension(policyv1alpha1.PolicyReference{Kind: "ClusterPropagationPolicy", Name: "all"}),
			`kubectl patch clusterpropagationpolicy.policy.karmada.io/all --type=merge -p '{"spec":{"suspension":null}}'`,
		},
		{
			ForUnclaimed(template.Key{Group: "rbac.authorization.k8s.io", Kind: "Role", Namespace: "shop", Name: "it's $HOME"}),
			`kubectl annotate 'role.rbac.authorization.k8s.io/it'\''s $HOME' -n shop fleet.skein.dev/unplaced=true`,
		},
		{finalizers("example.com/x"), `kubectl patch configmap/a -n shop --type=merge -p '{"metadata":{"finalizers":[]}}'`},
		{
			finalizers("example.com/x", template.OrphanFinalizer),
			`kubectl patch configmap/a -n shop --type=merge -p '{"metadata":{"finalizers":["fleet.skein.dev/orphan"]}}'`,
		},
		{finalizers(template.ForegroundFinalizer), ""},
	} {
		var commands []string
		for _, action := range tc.got {
			commands = append(commands, action.Command)
		}
		if got := strings.Join(commands, "; "); got != tc.want {
			t.Errorf("got %s, want %s", got, tc.want)
		}
	}
}
