package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/skein-dev/skein/internal/testing/expect"
)

func TestRolloutHistoryAndUndoWorkOnEachKindOfWorkload(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			e := parallel(t)
			object := strings.ToLower(kind) + "/db"
			e.fleet.apply(strings.NewReplacer("StatefulSet", kind, "  replicas: 1\n", "").Replace(dbStatefulSet))
			e.propagate("apps/v1", kind, to("member1"))
			runs := func(tag string) {
				t.Helper()
				e.fleet.kubectl("rollout", "status", object, "--timeout=90s")
				e.member1.field(object, ".spec.template.spec.containers[0].image").Is("registry.example/app:" + tag)
			}
			numbers := newProbe(t, "the revisions", func() string {
				return strings.Join(regexp.MustCompile(`(?m)^\d+`).FindAllString(e.fleet.kubectl("rollout", "history", object), -1), " ")
			})

			runs("1")
			numbers.Is("1")
			e.fleet.try("kubectl", "rollout", "undo", object).Refused()

			e.fleet.kubectl("set", "image", object, "app=registry.example/app:2")
			e.fleet.kubectl("annotate", object, "kubernetes.io/change-cause=the second")
			e.fleet.kubectl("set", "image", object, "app=registry.example/app:9", "--dry-run=server")
			e.fleet.kubectl("set", "image", object, "app=registry.example/app:3")
			numbers.Is("1 2 3")
			e.fleet.try("kubectl", "rollout", "history", object, "--revision=2").OK().Says("app:2")
			e.fleet.try("kubectl", "rollout", "history", object).OK().Says("the second")

			e.fleet.kubectl("rollout", "undo", object)
			runs("2")
			numbers.Is("1 3 4")
			e.fleet.kubectl("rollout", "undo", object, "--to-revision=1")
			runs("1")
			e.fleet.try("kubectl", "rollout", "undo", object, "--to-revision=5").OK().Says("skipped rollback")

			e.fleet.kubectl("delete", object)
			e.fleet.prints("get", "replicasets,controllerrevisions", "-o", "name").Is("")
		})
	}
}

func TestADeploymentsPodsBelongToTheReplicaSetOfTheirRevision(t *testing.T) {
	e := parallel(t)
	e.fleet.createDeployment("web", 1)
	e.propagate("apps/v1", "Deployment", to("member1", "member2"))
	e.propagate("apps/v1", "ReplicaSet", to("member3"))
	sets := func(fields string) expect.Probe {
		return e.fleet.prints("get", "replicasets", "--sort-by=.spec.template.spec.containers[0].image", "-o", "jsonpath={range .items[*]}{"+fields+"} {end}")
	}
	sets(".status.readyReplicas}/{.spec.replicas").Becomes("2/2")
	first := sets(".metadata.uid").Read()
	sets(".metadata.ownerReferences[0].uid").Is(e.fleet.field("deployment/web", ".metadata.uid").Read())
	e.fleet.pods(".metadata.ownerReferences[0].uid").Becomes(first + " " + first)

	e.fleet.kubectl("set", "image", "deployment/web", "app=registry.example/app:broken")
	sets(".status.replicas}:{.status.readyReplicas").Becomes("2:2 2:")
	second := strings.Fields(sets(".metadata.uid").Read())[1]
	e.fleet.pods(".metadata.ownerReferences[0].uid", "--sort-by=.spec.containers[0].image").Becomes(strings.Join([]string{first, first, second, second}, " "))

	name := "replicaset/" + strings.Fields(sets(".metadata.name").Read())[0]
	e.fleet.try("kubectl", "delete", name).Refused("change the template instead")
	e.member3.prints("get", "replicasets", "-o", "name").Is("")
}
