//go:build pods && linux

package pods

import "testing"

func TestAnApplicationAnswersInBothMembersAndIsReachedThroughTheFleet(t *testing.T) {
	e := parallel(t)
	w := e.deployWeb(everywhere, "emptyDir: {}")
	e.fleet.kubectl("rollout", "status", "deployment/web", "--timeout", patience.String())

	// What reaches lyon goes through its agent's tunnel, since the hub has no address for it.
	e.fleet.field("cluster/lyon", ".spec.syncMode}{.spec.apiEndpoint").Is("Pull")
	for _, member := range e.members() {
		w.get(member, "/").Becomes("hello")
		name := member.kubectl("get", "pods", "-o", "jsonpath={.items[0].metadata.name}")
		pod := name + "." + member.name
		e.fleet.field("pod/"+pod, ".status.phase").Becomes("Running")

		e.fleet.write(pod, "/www/data/"+member.name, "from "+member.name)
		w.get(member, "/data/"+member.name).Is("from " + member.name)
		e.fleet.try("kubectl", "exec", pod, "--", "sh", "-c", "exit 7").Refused("exit code 7")
		e.fleet.prints("kubectl", "logs", pod).ComesToContain("url:/data/" + member.name)

		e.fleet.prints("skein", "exec", "-n", e.ns, "-C", member.name, "deployment/web", "--", "hostname").Becomes(name)
		e.fleet.prints("skein", "logs", "-n", e.ns, "-C", member.name, "deployment/web").ComesToContain("url:/data/" + member.name)
	}
}

func TestExplainGivesTheKubeletsReasons(t *testing.T) {
	e := parallel(t)
	troubles := map[string][]string{
		"unpullable": {"ImagePullBackOff", "cannot pull registry.example/busybox:none", "not found"},
		"crashing":   {"CrashLoopBackOff", "code 3"},
	}
	e.fleet.kubectl("create", "deployment", "unpullable", "--image=registry.example/busybox:none")
	e.fleet.kubectl("create", "deployment", "crashing", "--image="+busyboxImage, "--", "sh", "-c", "exit 3")
	e.fleet.apply(deploymentsEverywhere)

	for name, words := range troubles {
		e.fleet.field("resourcebinding/"+name+"-deployment", ".status.aggregatedStatus[*].healthReason").Becomes(words[0] + " " + words[0])
		e.fleet.prints("skein", "explain", "-n", e.ns, "deployment/"+name).ComesToContain(words...)
	}
}
