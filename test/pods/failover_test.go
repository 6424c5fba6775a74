//go:build pods && linux

package pods

import "testing"

func TestAFileOutlastsADrainAndAReturnAndNoRequestFails(t *testing.T) {
	e := serial(t)
	e.paris.addVolume()
	e.lyon.addVolume()
	e.fleet.apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}`)
	w := e.deployWeb(parisOrElseLyon, "persistentVolumeClaim: {claimName: data}")
	w.get(e.paris, "/").Becomes("hello")
	e.paris.write("deployment/web", "/www/data/order", "three loaves")
	answered := w.traffic()

	t.Cleanup(func() { e.host.skein("uncordon", "paris") })
	e.host.try("skein", "drain", "paris", "--timeout", patience.String()).OK().Says("lyon", e.ns+"/data")
	e.paris.pods().Becomes("")
	w.get(e.lyon, "/data/order").Is("404 Not Found") // Skein moves no data.

	e.host.skein("uncordon", "paris")
	e.lyon.pods().Becomes("")
	w.get(e.paris, "/data/order").Is("three loaves")
	answered.Is("paris lyon paris")
}

func TestAnApplicationFailsOverFromAMemberThatIsCutOffAndReturnsWithNoGap(t *testing.T) {
	e := serial(t)
	e.fleet.kubectl("apply", "-f", "artifacts/examples/failover.yaml")
	w := e.deployWeb(parisOrElseLyon, "emptyDir: {}")
	w.get(e.paris, "/").Becomes("hello")
	e.lyon.pods().Is("")
	answered := w.traffic()

	e.paris.unplug()
	w.get(e.lyon, "/").Becomes("hello")
	answered.Is("paris nobody lyon")
	e.fleet.field("resourcebinding/web-deployment", ".spec.clusters[*].name").Is("lyon")

	answered = w.traffic()
	e.paris.plug()
	e.lyon.pods().Becomes("")
	answered.Is("lyon paris")

	e.awaitMembers()
	e.fleet.kubectl("delete", "-f", "artifacts/examples/failover.yaml")
}
