package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/testing/expect"
)

// awaitReview returns the last word of the review, its code in a hold, once every member has reported and it shows just
// these objects in each. One that would be rolled back begins with "newer", and one that holds data with "data".
func (e *env) awaitReview(objects ...string) (code string) {
	e.t.Helper()
	var want []string
	for _, member := range []string{"member1", "member2"} {
		for _, object := range objects {
			want = append(want, member+" "+object)
		}
	}
	slices.Sort(want)
	expect.Eventually(e.t, patience, func() error {
		r := e.host.try("skein", "restore", "review")
		var rows []string
		for table := range strings.SplitSeq(r.Stdout, "\n\n") {
			heading, _, _ := strings.Cut(table, "\n")
			for _, row := range regexp.MustCompile(`(?m)^member.*`).FindAllString(table, -1) {
				cells := strings.Fields(row)
				if word := regexp.MustCompile(`newer|data`).FindString(heading); word != "" {
					cells = slices.Insert(cells, 1, word)
				}
				rows = append(rows, strings.Join(cells, " "))
			}
		}
		if slices.Sort(rows); r.Stderr != "" || !slices.Equal(rows, want) {
			return fmt.Errorf("want %q, got:\n%s", want, r.Output())
		}
		code = r.Stdout[strings.LastIndex(r.Stdout, " ")+1:]
		return nil
	})
	return code
}

// One member is pushed to and the other pulls. The controller and the agent run throughout.
func TestARestoredHubDeletesOnlyWhatAnOperatorHasSeen(t *testing.T) {
	t.Parallel()
	e := private(t)
	e.demo("up", "--members=2", "--pull=1").OK()
	managed := e.inBoth("{.items[*].metadata.name}", "configmaps", "--selector=karmada.io/managed")
	held := e.host.condition("fleet/default", "DeletionsHeld")

	e.propagate("v1", "ConfigMap", "placement: {}")
	e.fleet.kubectl("create", "secret", "generic", "s", "--from-literal=password=correct-horse")
	e.fleet.kubectl("create", "configmap", "edited", "--from-literal=v=old")
	e.fleet.kubectl("create", "configmap", "doomed")
	managed.Becomes("doomed edited|doomed edited")

	backup := filepath.Join(t.TempDir(), "fleet.db")
	operator := e.userWith(true, "admin")
	e.host.as(operator).try("skein", "backup", backup).Refused("non-resource URL /skein/backup")
	e.host.as(operator).try("skein", "rotate-key").Refused("non-resource URL /skein/rotate-key")
	e.host.kubectl("create", "clusterrole", "skein-backup", "--verb=post", "--non-resource-url=/skein/backup")
	e.host.kubectl("create", "clusterrolebinding", "skein-backup", "--clusterrole=skein-backup", "--user", operator)
	expect.Eventually(t, patience, func() error {
		if r := e.host.as(operator).try("skein", "backup", backup); r.Code != 0 {
			return fmt.Errorf("skein backup: %s", r.Output())
		}
		return nil
	})
	e.host.try("skein", "restore", "review").Refused("not on hold")

	e.fleet.kubectl("patch", "configmap/edited", "-p", `{"data":{"v":"new"}}`)
	e.fleet.kubectl("create", "configmap", "later")
	e.fleet.kubectl("create", "configmap", "rescued")
	e.fleet.kubectl("create", "namespace", "later")
	e.host.try("skein", "rotate-key").OK().Says("the key is rotated", "data.retired-")
	managed.Becomes("doomed edited later rescued|doomed edited later rescued")
	e.inBoth("{.metadata.name}", "namespace/later").Becomes("later|later")
	edited := e.inBoth("{.data.v}", "configmap/edited")
	edited.Becomes("new|new")
	rescued := e.inBoth("{.metadata.uid}", "configmap/rescued")
	rescuedUIDs, revision := rescued.Read(), e.fleet.field("configmap/rescued", ".metadata.resourceVersion").Read()

	dataDir := "--data-dir=" + e.hubFile("skein")
	e.host.try("skein", "restore", backup, dataDir, "--overwrite").Refused("is locked")
	e.demo("stop", "hub-apiserver").OK()
	e.host.try("skein", "restore", backup, dataDir).Refused("add --overwrite")
	piped := e.host
	piped.stdin = expect.ReadFile(t, backup)
	piped.skein("restore", "-", dataDir, "--overwrite")
	e.start("hub-apiserver")

	held.Becomes("True")
	e.fleet.field("secret/s", ".data.password").Is("Y29ycmVjdC1ob3JzZQ==")
	watch, err := e.fleet.kubeClient().CoreV1().ConfigMaps(e.ns).Watch(t.Context(), metav1.ListOptions{ResourceVersion: revision})
	expect.NoError(t, err)
	if event := <-watch.ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a watch from before the restore got %+v", event)
	}
	watch.Stop()

	outdated := e.awaitReview("ConfigMap default later", "ConfigMap default rescued", "Namespace later", "newer ConfigMap default edited")
	e.fleet.kubectl("delete", "configmap", "doomed")
	e.fleet.kubectl("create", "configmap", "rescued")
	losses := []string{"ConfigMap default doomed", "ConfigMap default later", "Namespace later", "newer ConfigMap default edited"}
	e.awaitReview(losses...)
	e.host.try("skein", "restore", "release", outdated).Refused("review` again")

	expect.NoError(t, syscall.Kill(e.pid("hub-apiserver"), syscall.SIGKILL))
	e.start("hub-apiserver")
	code := e.awaitReview(losses...)
	managed.Is("doomed edited later rescued|doomed edited later rescued")
	edited.Is("new|new")
	e.host.skein("restore", "release", code)
	held.Is("False")
	edited.Becomes("old|old")
	managed.Becomes("edited rescued|edited rescued")
	rescued.Is(rescuedUIDs)
	e.host.prints("get", "works", "--all-namespaces", "--field-selector=metadata.name=strays.report", "-o", "name").Becomes("")
	if phases := e.inBoth("{.status.phase}", "namespace/later").Read(); strings.Contains(phases, "Active") {
		t.Errorf("the namespace that was made after the backup is %s", phases)
	}
	// Its host namespace is the host's to keep, and serves again.
	e.fleet.in("later").kubectl("create", "configmap", "again")

	e.host.skein("restore", "hold")
	e.awaitReview()
	e.fleet.kubectl("delete", "configmap", "rescued")
	e.host.skein("restore", "release", e.awaitReview("ConfigMap default rescued"), "--keep")
	managed.Becomes("edited|edited")
	rescued.Stays(rescuedUIDs, time.Second)

	e.host.apply(expect.ReadFile(t, filepath.Join(root, "artifacts", "examples", "restore-pod.yaml")), "--dry-run=server", "--namespace=skein-system")
}
