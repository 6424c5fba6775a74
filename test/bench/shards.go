package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// startShards runs the demo's controller once more for each shard, until ctx ends. Their pid files make them part of the hub.
func (l *lab) startShards(ctx context.Context) error {
	controller, err := processOf(filepath.Join(l.dir, "hub-controller.pid"))
	if err != nil {
		return err
	}
	command, err := controller.CmdLine()
	if err != nil {
		return err
	}
	for number := 1; number <= l.shards; number++ {
		shard := exec.CommandContext(ctx, l.skein, slices.Concat(command[1:], []string{
			fmt.Sprintf("--shard=%d/%d", number, l.shards),
			"--health-probe-bind-address=127.0.0.1:0", "--metrics-bind-address=127.0.0.1:0", "--pprof-bind-address=",
		})...)
		if err := shard.Start(); err != nil {
			return err
		}
		l.shardProcesses.Go(func() { _ = shard.Wait() }) // It is killed.
		if err := os.WriteFile(filepath.Join(l.dir, fmt.Sprintf("hub-shard%d.pid", number)), []byte(strconv.Itoa(shard.Process.Pid)), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// holders says how many members each controller's Lease stands for.
func (l *lab) holders(ctx context.Context) (string, error) {
	leases, err := l.host.CoordinationV1().Leases(fleetv1alpha1.SystemNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	members := map[string]int{}
	for _, lease := range slices.DeleteFunc(leases.Items, func(l coordinationv1.Lease) bool { return !strings.HasPrefix(l.Name, "skein-member-") }) {
		members[lease.Annotations[fleetv1alpha1.GroupName+"/controller-lease"]]++
	}
	return fmt.Sprint("members by Lease: ", members), nil
}
