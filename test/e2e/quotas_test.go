package e2e

import (
	"fmt"
	"testing"
)

func teamQuota(spec string) string {
	return "---\n{apiVersion: policy.karmada.io/v1alpha1, kind: FederatedResourceQuota, metadata: {name: team}, spec: {" + spec + "}}"
}

// hungry is a Deployment whose one pod requests 10m of CPU.
func hungry(name string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: registry.example/app:1, resources: {requests: {cpu: 10m}}}]}
`, name)
}

func TestAScaleUpPastAQuotaWaits(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(teamQuota("overall: {cpu: 30m}"))
	used := e.fleet.field("federatedresourcequota/team", ".status.overallUsed.cpu")
	used.Becomes("0")
	e.fleet.apply(hungry("web"))
	e.propagate("apps/v1", "Deployment", to("member1", "member3"))
	replicas := e.across("deployment/web", ".spec.replicas")
	replicas.Becomes("1 - 1")

	e.fleet.kubectl("scale", "deployment/web", "--replicas=2")
	e.fleet.events("web").ComesToContain("QuotaExceeded")
	e.fleet.try("skein", "explain", "deployment/web", "-n", e.ns).Says("QuotaExceeded", "cpu=40m", "of the 30m")
	replicas.Is("1 - 1")
	e.fleet.apply(teamQuota("overall: {cpu: 40m}"))
	replicas.Becomes("2 - 2")

	e.fleet.apply(teamQuota("overall: {cpu: 0}"))
	e.fleet.kubectl("scale", "deployment/web", "--replicas=1")
	replicas.Becomes("1 - 1")
	used.Becomes("20m")
}

func TestAnEditorReadsQuotasAndSharesServicesOnlyWithFleetAccess(t *testing.T) {
	e := parallel(t)
	e.fleet.apply(teamQuota("overall: {cpu: 1}"))
	e.host.kubectl("create", "rolebinding", "editor", "--clusterrole=skein-admin", "--user="+e.ns)
	editor := e.host.as(e.ns)
	editor.field("federatedresourcequota/team", ".spec.overall.cpu").Becomes("1")
	editor.tryApply(multiClusterService("")).Refused("skein-user")

	e.host.undo("delete", "clusterrolebinding", e.ns)
	e.host.kubectl("create", "clusterrolebinding", e.ns, "--clusterrole=skein-user", "--user="+e.ns)
	editor.withInput(multiClusterService("")).prints("apply", "-f", "-").ComesToContain("web created")
	editor.tryApply(teamQuota("overall: {cpu: 9}")).Refused("cannot patch")
	editor.try("kubectl", "delete", "federatedresourcequota/team").Refused("cannot delete")
}
