package removal

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/testing/fixture"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
)

var (
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	secret     = schema.GroupKind{Kind: "Secret"}
	service    = schema.GroupKind{Kind: "Service"}
)

func TestWhatBecomesOfACopy(t *testing.T) {
	for name, c := range map[string]struct {
		copy Copy
		want string
	}{
		"a placed copy":                           {Copy{Kind: deployment}, "keep"},
		"a workload that has moved":               {Copy{Kind: deployment, Cause: Unplaced}, "remove"},
		"even if its policy preserves":            {Copy{Kind: deployment, Cause: Unplaced, PreserveOnDeletion: true}, "remove"},
		"its claim":                               {Copy{Kind: ClaimKind, Data: true, Cause: Unplaced}, "keep Retain"},
		"its Secret":                              {Copy{Kind: secret, Cause: Unplaced}, "remove WhenUnused"},
		"its Service while it waits":              {Copy{Kind: service, Cause: Unplaced, BesideWorkload: true}, "keep Retain"},
		"a dependency of a preserved workload":    {Copy{Kind: secret, Cause: Unplaced, ServesPreserved: true}, "release"},
		"a CRD that is not needed":                {Copy{Kind: template.CRDKind, Cause: Unplaced}, "remove WhenUnused"},
		"a deleted Secret is revoked at once":     {Copy{Kind: secret, Cause: Deleted, BesideWorkload: true}, "remove"},
		"a deleted claim":                         {Copy{Kind: ClaimKind, Data: true, Cause: Deleted}, "remove Background"},
		"a deleted StatefulSet":                   {Copy{Kind: StatefulSetKind, Cause: Deleted}, "remove Background"},
		"a deleted namespace waits to be empty":   {Copy{Kind: template.NamespaceKind, Cause: DeletedInForeground}, "remove WhenUnused"},
		"a deleted template that is preserved":    {Copy{Kind: deployment, Cause: DeletedAsOrphan, PreserveOnDeletion: true}, "release"},
		"an orphaning deletion":                   {Copy{Kind: deployment, Cause: DeletedAsOrphan}, "remove Orphan"},
		"a deletion in the foreground":            {Copy{Kind: deployment, Cause: DeletedInForeground}, "remove Foreground"},
		"a claim in a cluster that leaves":        {Copy{Kind: ClaimKind, Data: true, Cause: ClusterLeaving}, "release"},
		"a workload there":                        {Copy{Kind: deployment, Cause: ClusterLeaving}, "remove"},
		"unless workloads are kept":               {Copy{Kind: deployment, Cause: ClusterLeaving, KeepWorkloads: true}, "release"},
		"a claim whose Work is deleted":           {Copy{Kind: ClaimKind, Data: true, Cause: WorkDeleted}, "keep Retain"},
		"a Secret whose Work is deleted":          {Copy{Kind: secret, Cause: WorkDeleted}, "remove"},
		"a host's claim that loses its label":     {Copy{Kind: ClaimKind, Data: true, Cause: Unlabelled}, "keep Retain"},
		"a preserved copy whose binding has gone": {Copy{Kind: deployment, Cause: BindingDeleted, PreserveOnDeletion: true}, "release"},
		"a claim that is discarded":               {Copy{Kind: ClaimKind, Data: true, Cause: Discarded, PreserveOnDeletion: true}, "remove Background"},
	} {
		d := Decide(c.copy)
		if got := strings.TrimSpace(fmt.Sprint(d.Action, " ", d.Mode)); got != c.want || d.Why == "" {
			t.Errorf("%s: got %q because %q, want %q", name, got, d.Why, c.want)
		}
	}
}

func TestDataAndAStatefulSetsClaimsGoOnlyWhenSomeoneAsks(t *testing.T) {
	for _, kind := range []schema.GroupKind{deployment, secret, ClaimKind, StatefulSetKind, template.NamespaceKind, template.CRDKind} {
		for cause := Placed; cause <= DeletedAsOrphan; cause++ {
			for flags := range 32 {
				c := Copy{
					Kind: kind, Cause: cause, Data: flags&1 != 0, PreserveOnDeletion: flags&2 != 0,
					ServesPreserved: flags&4 != 0, KeepWorkloads: flags&8 != 0, BesideWorkload: flags&16 != 0,
				}
				d := Decide(c)
				if c.Data && d.Action == Remove && !cause.TemplateDeleted() && cause != Discarded {
					t.Errorf("%+v is removed because %s", c, d.Why)
				}
				cascades := d.Mode == workv1alpha1.RemovalBackground || d.Mode == workv1alpha1.RemovalForeground
				if kind == StatefulSetKind && cascades && !cause.TemplateDeleted() {
					t.Errorf("%+v takes its claims because %s", c, d.Why)
				}
			}
		}
	}
}

func TestDataIsAClaimAVolumeOrProtected(t *testing.T) {
	protected := map[string]string{workv1alpha2.DeletionProtectedLabel: "Always"}
	if !IsData(ClaimKind, nil) || !IsData(schema.GroupKind{Kind: "PersistentVolume"}, nil) || !IsData(secret, protected) {
		t.Error("some data is not known as such")
	}
	if IsData(secret, map[string]string{workv1alpha2.DeletionProtectedLabel: "Never"}) || IsData(schema.GroupKind{Group: "a.example", Kind: ClaimKind.Kind}, nil) {
		t.Error("something else is taken for data")
	}
}

func TestWhoAccompaniesWhom(t *testing.T) {
	const (
		web     = "resource: {apiVersion: apps/v1, kind: Deployment, namespace: shop}"
		svc     = "resource: {apiVersion: v1, kind: Service, namespace: shop}"
		monitor = "resource: {apiVersion: monitoring.example/v1, kind: Monitor, namespace: shop}"
		role    = "resource: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}"
	)
	for _, c := range []struct {
		companion, other string
		want             bool
	}{
		{svc, web, true}, {role, web, true}, {monitor, web, true}, {svc, monitor, true},
		{web, svc, false}, {web, web, false}, {svc, role, false}, {monitor + ", replicas: 2", web, false},
		{strings.Replace(svc, "shop", "other", 1), web, false},
	} {
		spec := func(fields string) *workv1alpha2.ResourceBindingSpec {
			return fixture.Parse[workv1alpha2.ResourceBindingSpec]("{" + fields + "}")
		}
		if got := Accompanies(spec(c.companion), spec(c.other)); got != c.want {
			t.Errorf("%s accompanies %s: %t", c.companion, c.other, got)
		}
	}
}

func TestAnUnseenDeletionTakesNothingThatTheCopyOwns(t *testing.T) {
	for kind, want := range map[schema.GroupKind][2]Cause{
		deployment:                              {DeletedUnseen, DeletedAsOrphan},
		StatefulSetKind:                         {DeletedUnseen, DeletedAsOrphan},
		{Group: "db.example", Kind: "Database"}: {DeletedUnseen, DeletedAsOrphan},
		jobKind:                                 {DeletedAsOrphan, DeletedAsOrphan},
		podKind:                                 {Deleted, Deleted},
		secret:                                  {Deleted, Deleted},
	} {
		if got := [2]Cause{OfUnseenDeletion(kind, false), OfUnseenDeletion(kind, true)}; got != want {
			t.Errorf("%s, without and with a successor: got %v, want %v", kind, got, want)
		}
	}
}
