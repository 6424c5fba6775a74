package e2e

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestEachMetricOfTheAlertsAndTheDashboardIsServed(t *testing.T) {
	e := parallel(t)
	address := e.leaderMetricsAddress()
	controller := e.metrics(address)
	e.host.kubectl("create", "serviceaccount", "stranger")
	e.metricsAs(address, "").Is("Unauthorized\n")
	e.metricsAs(address, strings.TrimSpace(e.host.kubectl("create", "token", "stranger"))).ComesToContain("Authorization denied")
	e.page(address + "/metrics").ComesToContain("HTTP request to an HTTPS server")
	e.propagate("v1", "ConfigMap", to("member1", "member2"))
	e.fleet.kubectl("create", "configmap", "settings")
	e.holders("configmap/settings").Becomes("member1 member2")

	timed := regexp.MustCompile(`skein_propagation_duration_seconds_count \d+`)
	before := timed.FindString(controller.Read())
	e.fleet.kubectl("label", "configmap/settings", "edited=true")
	expect.Eventually(t, patience, func() error {
		if now := timed.FindString(controller.Read()); now == before {
			return fmt.Errorf("the edit was not timed: %q", now)
		}
		return nil
	})

	served := controller.Read() + "\n" + e.direct("").kubectl("get", "--raw=/metrics")
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		names := metricsIn(t, file)
		if len(names) < 5 {
			t.Errorf("%s seems to use only %v", file, names)
		}
		for _, name := range names {
			if !strings.Contains(served, "\n"+name+"{") && !strings.Contains(served, "\n"+name+" ") {
				t.Errorf("%s uses %s, which is not served", file, name)
			}
		}
	}
	controller.ComesToContain(`leader_election_master_status{name="skein-controller"} 1`)
}

// leaderMetricsAddress returns the address of the leader's /metrics, which the demo puts on the port after that in its identity.
func (e *env) leaderMetricsAddress() string {
	e.t.Helper()
	identity := e.host.in("skein-system").field("lease/skein-controller", ".spec.holderIdentity").Read()
	probes, err := netip.ParseAddrPort(identity[strings.LastIndex(identity, "_")+1:])
	expect.NoError(e.t, err)
	return netip.AddrPortFrom(probes.Addr(), probes.Port()+1).String()
}

var (
	// notMetrics matches PromQL's matchers, ranges, lists of labels, functions and operators.
	notMetrics = regexp.MustCompile(`\{[^}]*\}|\[[^\]]*\]|\b(by|on) \([^)]*\)|\w+\(|\b(sum|max|min|and|or|unless)\b`)
	metricName = regexp.MustCompile(`\b[a-z]\w*`)
)

// metricsIn returns the metrics that a file of rules or a dashboard asks for.
func metricsIn(t *testing.T, file string) []string {
	t.Helper()
	type query struct{ Expr string }
	var document struct {
		Groups []struct{ Rules []query }
		Panels []struct{ Targets []query }
	}
	expect.NoError(t, yaml.Unmarshal([]byte(expect.ReadFile(t, filepath.Join(root, "artifacts", "monitoring", file))), &document))
	var queries []query
	for _, group := range document.Groups {
		queries = append(queries, group.Rules...)
	}
	for _, panel := range document.Panels {
		queries = append(queries, panel.Targets...)
	}
	names := sets.New[string]()
	for _, q := range queries {
		names.Insert(metricName.FindAllString(notMetrics.ReplaceAllString(q.Expr, " "), -1)...)
	}
	return sets.List(names)
}
