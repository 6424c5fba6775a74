//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/skein-dev/skein/internal/storage"
	"github.com/skein-dev/skein/internal/testing/expect"
)

const (
	newImage = "registry.example/skein:upgraded"
	image    = ".spec.template.spec.containers[0].image"
)

func TestAFleetOfTheLastReleaseIsUpgradedAndGoesOnWorking(t *testing.T) {
	var (
		f      = startReleased(t)
		stored contents
		pods   running
		backup = filepath.Join(t.TempDir(), "fleet.db")
		// Until the rollout is approved, its namespace is steady too.
		everywhere = append([]string{"staged"}, steady...)
	)
	// Each step builds on those before it.
	step := func(name string, do func(t *testing.T)) {
		if !t.Run(name, do) {
			t.FailNow()
		}
	}

	step("the release stores every kind, stops in a rollout and takes a backup", func(t *testing.T) {
		f.fill(t)
		f.demo(t, oldSkein, "stop", "hub-controller")
		stored, pods = f.contents(t), f.running(t, everywhere...)
		f.run(t, "host", oldSkein, "backup", backup)
	})
	step("every object opens whole in the new server", func(t *testing.T) {
		f.upgradeServer(t)
		f.wantWhole(t, stored)
	})
	step("the new controller and the old agent restart no pod", func(t *testing.T) {
		f.demo(t, newSkein, "start", "hub-controller")
		f.wantEditsDelivered(t, "upgraded")
		f.wantUndisturbed(t, pods, everywhere...)
	})
	step("the old agent removes a Job, so that it can be made anew", func(t *testing.T) {
		for _, run := range []string{"job:1", "job:2"} {
			f.run(t, "fleet", kubectl, "create", "job", "hook", "-n", "shop", "--image", run)
			f.awaitMembers(t, "shop", "job/hook", image, run)
			f.run(t, "fleet", kubectl, "delete", "job", "hook", "-n", "shop", "--cascade=foreground", "--timeout", patience.String())
		}
	})
	step("the rollout still waits, and the old CLI ends it", func(t *testing.T) {
		f.await(t, "fleet", "staged", "rolloutpolicy/api", ".status.phase", "AwaitingApproval")
		f.awaitMembers(t, "staged", "deployment/api", image, "api:2", "api:1", "api:1")
		f.run(t, "fleet", oldSkein, "rollout", "approve", "api", "-n", "staged")
		f.run(t, "fleet", oldSkein, "rollout", "status", "api", "-n", "staged", "--timeout", patience.String())
		f.awaitMembers(t, "staged", "deployment/api", image, "api:2")
	})
	step("the released manual works with either CLI", func(t *testing.T) {
		for name, check := range map[string]func(*testing.T){
			"manifests":                 f.wantManifestsAccepted,
			"the old CLI's commands":    f.wantOldCommandsWork,
			"tutorial with the old CLI": func(t *testing.T) { f.wantTutorialWorks(t, oldSkein, "old-tutorial") },
			"tutorial with the new CLI": func(t *testing.T) { f.wantTutorialWorks(t, newSkein, "new-tutorial") },
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				check(t)
			})
		}
	})
	step("the new agent restarts no pod, nor does applying the same files again", func(t *testing.T) {
		f.upgradeAgent(t)
		f.applyExamples(t)
		f.wantEditsDelivered(t, "new-agent")
		f.wantUndisturbed(t, pods, steady...)
	})
	step("the old backup restores", func(t *testing.T) {
		f.demo(t, newSkein, "stop", "hub-controller")
		f.demo(t, newSkein, "stop", "hub-apiserver")
		f.run(t, "host", newSkein, "restore", backup, "--data-dir", f.dataDir(), "--overwrite")
		f.demo(t, newSkein, "start", "hub-apiserver")
		f.wantWhole(t, stored)
		f.demo(t, newSkein, "start", "hub-controller")
		f.registerAgain(t) // The backup does not know the credential that the agent got with its upgrade.
		f.releaseHold(t)
		f.awaitMembers(t, "shop", "configmap/beacon", ".data.step", "filled")
		f.awaitMembers(t, "staged", "deployment/api", image, "api:2", "api:1", "api:1")
		f.wantEditsDelivered(t, "restored")
		f.wantUndisturbed(t, pods, steady...)
	})
	step("a server refuses a store of a newer format", func(t *testing.T) {
		f.demo(t, newSkein, "stop", "hub-controller")
		f.demo(t, newSkein, "stop", "hub-apiserver")
		if was := f.replaceFormat(t, "99"); was != "2" {
			t.Errorf("the upgraded store's format is %q", was)
		}
		_, err := f.try(t.Context(), "host", newSkein, "demo", "--dir", f.dir, "start", "hub-apiserver")
		expect.Printed(t, "the server's start", fmt.Sprint(err)).Says("hub-apiserver exited", "the data is in storage format 99")
	})
}

// wantEditsDelivered has Skein write the workloads again, in a way that needs no new pod, and waits for that in each member.
func (f fleet) wantEditsDelivered(t *testing.T, value string) {
	t.Helper()
	workloads := []string{"deployment/front", "statefulset/db", "daemonset/logs", "replicaset/cache", "replicationcontroller/queue", "pod/toolbox", "job/migrate", "cronjob/report"}
	f.run(t, "fleet", kubectl, slices.Concat([]string{"annotate", "--overwrite", "-n", "shop"}, workloads, []string{"secret/password", "herd/goats", "step=" + value})...)
	f.run(t, "fleet", kubectl, "annotate", "--overwrite", "deployment/web", "step="+value)
	patch := fmt.Sprintf(`{"data":{"step":%q}}`, value)
	f.run(t, "fleet", kubectl, "patch", "-n", "shop", "configmap/beacon", "-p", patch)
	f.run(t, "host", kubectl, "patch", "-n", "shop", "configmap/from-the-host", "-p", patch)

	f.awaitMembers(t, "shop", "deployments,statefulsets,daemonsets,replicationcontrollers,jobs,cronjobs,secrets,herds", ".items[*].metadata.annotations.step", strings.TrimSpace(strings.Repeat(value+" ", 8)))
	f.awaitMembers(t, "shop", "replicaset/cache", ".metadata.annotations.step", value)
	f.awaitMembers(t, "shop", "pod/toolbox", ".metadata.annotations.step", value)
	f.awaitMembers(t, "shop", "configmaps", ".items[*].data.step", value+" "+value)
	f.awaitMembers(t, "default", "deployment/web", ".metadata.annotations.step", value)
	// Status comes back from every member, so each one's controllers have seen the edit too.
	for _, workload := range [][]string{{"shop", "deployment/front"}, {"shop", "statefulset/db"}, {"shop", "daemonset/logs"}, {"default", "deployment/web"}} {
		f.run(t, "fleet", kubectl, "rollout", "status", "--timeout", patience.String(), "-n", workload[0], workload[1])
	}
}

// releaseHold reviews a restore and agrees to it, once every member has reported what was edited after the backup.
func (f fleet) releaseHold(t *testing.T) {
	f.await(t, "fleet", "", "fleet/default", `.status.conditions[?(@.type=="DeletionsHeld")].status`, "True")
	expect.Eventually(t, patience, func() error {
		review, err := f.try(t.Context(), "host", newSkein, "restore", "review")
		if err != nil {
			return err
		}
		if strings.Count(review, " beacon") != len(members) {
			return fmt.Errorf("the review lacks a member's newer copy of beacon:\n%s", review)
		}
		_, err = f.try(t.Context(), "host", newSkein, "restore", "release", review[strings.LastIndex(review, " ")+1:])
		return err
	})
}

// replaceFormat writes the stopped server's store as a later release would, and returns the format that it had.
func (f fleet) replaceFormat(t *testing.T, format string) string {
	embedded, err := storage.StartEmbedded(t.Context(), f.dataDir(), 1<<30)
	expect.NoError(t, err)
	etcd, err := clientv3.NewFromURL(embedded.Endpoint)
	expect.NoError(t, err)
	put, err := etcd.Put(t.Context(), "/skein/format", format, clientv3.WithPrevKV())
	expect.NoError(t, errors.Join(err, etcd.Close(), embedded.Close()))
	if put.PrevKv == nil {
		return ""
	}
	return string(put.PrevKv.Value)
}
