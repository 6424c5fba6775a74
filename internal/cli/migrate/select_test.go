package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skein-dev/skein/internal/model/template"
)

func TestSelectTakesWhatUsersWroteAndSaysWhatItLeaves(t *testing.T) {
	var (
		account = object("v1", "ServiceAccount", "namespace: shop, name: default", "")
		shop    = object("v1", "Namespace", "name: shop, labels: {team: a}", "")
		record  = object("v1", "ConfigMap", `namespace: skein-system, name: l, labels: {fleet.skein.dev/migrated: "true"}`, "data: {objects: Deployment.apps/shop/web}")
	)
	override := func(password string) string {
		return object("policy.karmada.io/v1alpha1", "OverridePolicy", "namespace: shop, name: o",
			"spec: {overrideRules: [{overriders: {plaintext: [{path: /data/password, operator: replace, value: "+password+"}]}}]}")
	}
	for name, c := range map[string]struct {
		karmada, fleet []string
		// want has a line for each object that is copied or present, and for each notice, or else the error. Each is a prefix.
		want []string
	}{
		"what a control plane makes for itself": {karmada: []string{
			account, object("v1", "ConfigMap", "namespace: shop, name: kube-root-ca.crt", ""),
			object("v1", "Namespace", "name: karmada-es-a", ""), object("v1", "Namespace", "name: karmada-cluster", ""), object("v1", "Namespace", "name: default", ""),
			object("v1", "Secret", "namespace: karmada-system, name: certificates", ""), object("v1", "Service", "namespace: default, name: kubernetes", ""),
			object("rbac.authorization.k8s.io/v1", "ClusterRole", "name: admin, labels: {kubernetes.io/bootstrapping: rbac-defaults}", ""),
			object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: works.work.karmada.io", ""),
			object("apps/v1", "ReplicaSet", "namespace: shop, name: r, ownerReferences: [{controller: true}]", ""),
			work("a", "w", object("rbac.authorization.k8s.io/v1", "ClusterRole", "name: karmada-impersonator", "")),
		}},
		"the same, once Karmada has placed it": {karmada: []string{account, work("a", "w", account)}, want: []string{"copy ServiceAccount shop/default"}},
		"an import, without what is derived from it": {
			karmada: []string{
				object("multicluster.x-k8s.io/v1alpha1", "ServiceImport", "namespace: shop, name: web", ""), object("v1", "Service", "namespace: shop, name: derived-web", ""),
				object("discovery.k8s.io/v1", "EndpointSlice", "namespace: shop, name: imported-a-web", ""),
			},
			want: []string{"copy ServiceImport shop/web"},
		},
		"a Push cluster, whose Secret is no template": {karmada: []string{cluster("a", pushed), credential}, want: []string{"join a token ca"}},
		"a Push cluster without its Secret":           {karmada: []string{cluster("a", pushed)}, want: []string{"join a", "Cluster a: Karmada has no token"}},
		"a Pull cluster":                              {karmada: []string{cluster("a", "syncMode: Pull")}, want: []string{"join a", "Cluster a: karmada-agent"}},
		"a cluster that has joined":                   {karmada: []string{cluster("a", "region: eu")}, fleet: []string{cluster("a", "")}, want: []string{"present Cluster a", "Cluster a: it has joined"}},
		"a cluster that has joined by another name": {
			karmada: []string{cluster("a", "id: "+idA)}, fleet: []string{cluster("b", "id: "+idA)}, want: []string{"nothing was copied", "  Cluster a: the fleet's b has the ID"},
		},
		"what is being deleted, would move replicas, or has no template": {
			karmada: []string{
				object("v1", "ConfigMap", "namespace: shop, name: old, deletionTimestamp: '2020-01-01T00:00:00Z'", ""),
				object("apps.karmada.io/v1alpha1", "WorkloadRebalancer", "name: soon", ""), work("a", "w", web(1, "app")),
			},
			want: []string{"WorkloadRebalancer soon: it would move", "ConfigMap shop/old: Karmada is deleting", "Deployment shop/web: it has no template"},
		},
		"a grant on Karmada itself": {
			karmada: []string{object("rbac.authorization.k8s.io/v1", "RoleBinding", "namespace: shop, name: team", "")},
			want:    []string{"copy RoleBinding shop/team", "RoleBinding shop/team: it is copied as a template, which grants nothing"},
		},
		"what was carried and then edited":  {karmada: []string{web(1, "app"), work("a", "w", web(1, "app"))}, fleet: []string{record, web(2, "new")}},
		"what was carried and then deleted": {karmada: []string{web(1, "app")}, fleet: []string{record}},
		"a policy that the fleet has, but for defaults": {
			karmada: []string{policy("own", "")}, fleet: []string{policy("own", "preemption: Never,")}, want: []string{"present PropagationPolicy shop/own"},
		},
		"a Secret that the fleet has otherwise": {
			karmada: []string{secret("b2xk")}, fleet: []string{secret("bmV3")},
			want: []string{"Secret shop/key: the fleet keeps its own (data.password: *** in Karmada, *** in Skein)"},
		},
		"an override of a Secret that the fleet has otherwise": {
			karmada: []string{override("b2xk")}, fleet: []string{override("bmV3")},
			want: []string{"OverridePolicy shop/o: the fleet keeps its own (spec.overrideRules[0].overriders.plaintext[0].value: *** in Karmada, *** in Skein)"},
		},
		"a running workload whose name the fleet has": {
			karmada: []string{web(1, "app"), work("a", "w", web(1, "app"))}, fleet: []string{web(1, "app")},
			want: []string{"nothing was copied", "  Deployment shop/web: its template would replace or move"},
		},
		"a namespace that the fleet has alike": {karmada: []string{shop, work("a", "w", shop)}, fleet: []string{shop}, want: []string{"present Namespace shop"}},
		"a namespace that would lose a label": {
			karmada: []string{shop, work("a", "w", shop)}, fleet: []string{object("v1", "Namespace", "name: shop", "")},
			want: []string{"nothing was copied", "  Namespace shop: it would replace Karmada's in the members: make the two alike (metadata.labels.team"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := describeSelection(Select(t.Context(), karmada(t, c.karmada...), inventory(t, c.fleet...)))
			for i := range min(len(got), len(c.want)) {
				if strings.HasPrefix(got[i], c.want[i]) {
					got[i] = c.want[i]
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func describeSelection(selection *Selection, err error) (lines []string) {
	if err != nil {
		return strings.Split(err.Error(), "\n")
	}
	for _, m := range selection.Members {
		lines = append(lines, fmt.Sprintf("join %s %s %s", m.Cluster.Name, m.Credentials.Token, m.Credentials.CABundle))
	}
	for _, obj := range selection.Objects {
		lines = append(lines, "copy "+template.KeyOf(obj).Title())
	}
	for _, key := range selection.Present {
		lines = append(lines, "present "+key.Title())
	}
	for _, n := range selection.Notices {
		lines = append(lines, n.Key.Title()+": "+n.Reason)
	}
	return lines
}

func TestACopyLosesKarmadasBookkeepingAndKeepsWhatItsUserSet(t *testing.T) {
	source := karmada(t, object("batch/v1", "Job", `namespace: shop, name: j, uid: u, resourceVersion: "7", finalizers: [karmada.io/x], ownerReferences: [{name: o}],
		labels: {app: a, karmada.io/managed: "true", clusterpropagationpolicy.karmada.io/permanent-id: x, resourcetemplate.karmada.io/deletion-protected: Always},
		annotations: {notkarmada.io/x: z, propagationpolicy.karmada.io/name: p, work.karmada.io/conflict-resolution: abort}`,
		`spec: {ttlSecondsAfterFinished: 5, selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}}}, status: {active: 1}`))
	want := inventory(t, object("batch/v1", "Job", `namespace: shop, name: j, labels: {app: a, resourcetemplate.karmada.io/deletion-protected: Always},
		annotations: {notkarmada.io/x: z, work.karmada.io/conflict-resolution: abort, fleet.skein.dev/migrating: "true"}`, "spec: {ttlSecondsAfterFinished: 5}"))
	selection, err := Select(t.Context(), source, nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want[want.keys()[0]], selection.Objects[0]); diff != "" {
		t.Error(diff)
	}
}
