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
	w.get(e.paris, "/").becomes("hello")
	e.paris.withInput("three loaves").kubectl("exec", "-i", "deployment/web", "--", "sh", "-c", "cat >/www/data/order")
	answered := w.traffic()

	t.Cleanup(func() { e.host.skein("uncordon", "paris") })
	e.host.try("skein", "drain", "paris", "--timeout", patience.String()).ok().says("lyon", e.ns+"/data")
	e.paris.pods().becomes("")
	w.get(e.lyon, "/data/order").is("404 Not Found") // Skein moves no data.

	e.host.skein("uncordon", "paris")
	e.lyon.pods().becomes("")
	w.get(e.paris, "/data/order").is("three loaves")
	answered.is("paris lyon paris")
}

func TestAnApplicationFailsOverFromAMemberThatIsCutOffAndReturnsWithNoGap(t *testing.T) {
	e := serial(t)
	e.fleet.kubectl("apply", "-f", "artifacts/examples/failover.yaml")
	w := e.deployWeb(parisOrElseLyon, "emptyDir: {}")
	w.get(e.paris, "/").becomes("hello")
	e.lyon.pods().is("")
	answered := w.traffic()

	e.paris.unplug()
	w.get(e.lyon, "/").becomes("hello")
	answered.is("paris nobody lyon")
	e.fleet.field("resourcebinding/web-deployment", ".spec.clusters[*].name").is("lyon")

	answered = w.traffic()
	e.paris.plug()
	e.lyon.pods().becomes("")
	answered.is("lyon paris")

	e.awaitMembers()
	e.fleet.kubectl("delete", "-f", "artifacts/examples/failover.yaml")
}
