// Bench starts a fleet, gives it a fixed load, and prints what that cost the hub beside the floor: what the
// members spend when the same objects are written straight to them. It needs Linux. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	skein, phases, profiles                           string
	templates, members, standIns, pods, edits, shards int
	ha                                                bool
	restTime, limit                                   time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.skein, "skein", "bin/skein", "The `program` to measure.")
	flag.IntVar(&o.templates, "templates", 300, "Number of Deployments.")
	flag.IntVar(&o.members, "members", 3, "Number of real members.")
	flag.IntVar(&o.standIns, "stand-ins", 0, "If not 0, the Deployments go to this many light members in this process, which are modelled on the first real one.")
	flag.IntVar(&o.shards, "shards", 0, "Number of shards beside the controller.")
	flag.BoolVar(&o.ha, "ha", false, "Run two API servers on an etcd cluster of three, and a standby controller.")
	flag.IntVar(&o.edits, "edits", 50, "Number of edits in the phase edit.")
	flag.IntVar(&o.pods, "pods", 50000, "Number of pods in the phase pods.")
	flag.StringVar(&o.phases, "phases", "floor,fanout,status,edit,rest,delete", "Phases to run, in order. There are also relabel, flap, join, scale, restart, resume, pods, bulk and holders.")
	flag.DurationVar(&o.restTime, "rest", 10*time.Second, "Length of the phase rest.")
	flag.StringVar(&o.profiles, "profiles", "", "If set, the `directory` in which to save Go's profiles of Skein's two processes in each phase.")
	flag.DurationVar(&o.limit, "limit", time.Hour, "Time after which the run is given up.")
	flag.Parse()

	log.SetFlags(0)
	if err := o.run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (o options) run() (err error) {
	names := strings.Split(o.phases, ",")
	if i := slices.IndexFunc(names, func(name string) bool { return phases[name].run == nil }); i >= 0 {
		return fmt.Errorf("-phases: there is no phase %q", names[i])
	}
	if min(o.templates, o.members, o.edits, o.pods) < 1 || o.standIns < 0 {
		return errors.New("-templates, -members, -edits and -pods must be at least 1, and -stand-ins at least 0")
	}
	if o.ha && o.profiles != "" {
		return errors.New("-profiles cannot be combined with -ha, where either controller may lead")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, o.limit)
	defer cancel()

	dir, err := os.MkdirTemp("", "skein-bench-")
	if err != nil {
		return err
	}
	l := &lab{options: o, dir: dir}
	defer func() {
		cancel() // or the watches would complain as their servers go
		l.shardProcesses.Wait()
		err = errors.Join(err, l.demo(context.WithoutCancel(ctx), "down"), os.RemoveAll(dir))
	}()
	if err := l.start(ctx); err != nil {
		return err
	}

	out := newReport(os.Stdout, l)
	for i, name := range slices.Insert(names, 0, "rest") {
		endProfiles := l.profile(ctx, fmt.Sprintf("%d-%s", i, name))
		r, err := l.measure(ctx, phases[name])
		if err = errors.Join(err, endProfiles()); err != nil {
			return fmt.Errorf("phase %s: %w", name, err)
		}
		out.add(name, r)
	}
	return nil
}
