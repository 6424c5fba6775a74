package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
)

const row = "%-8s %7s %9s %10s %7s %8s %9s %8s %8s %9s %11s  %s\n"

// report prints a row as each phase ends.
type report struct {
	out io.Writer
	// floor is the members' CPU in that phase, once it has run.
	floor float64
	// itemize adds each process's figures to a row, when Skein has more than a pair.
	itemize bool
}

func newReport(out io.Writer, l *lab) *report {
	fmt.Fprintf(out, "%d Deployments in %d clusters. The hub is the host's processes and Skein's; a pair is Skein's server/controller.\n\n", l.templates, len(l.sites))
	fmt.Fprintf(out, row, "phase", "wall s", "hub CPU s", "above rest", "floors", "members'", "pair CPU", "hub MiB", "pair MiB", "hub writes", "members'", "")
	return &report{out: out, itemize: l.ha || l.shards > 0}
}

func (p *report) add(phase string, r *result) {
	if phase == "floor" {
		p.floor = r.members.totalCPU()
	}
	tenths := func(x float64) string { return fmt.Sprintf("%.1f", x) }
	floors := "-"
	if p.floor > 0 {
		floors = fmt.Sprintf("%.2f", r.hub.totalCPU()/p.floor)
	}
	const server, controller = "hub-apiserver", "hub-controller"
	fmt.Fprintf(p.out, row, phase, tenths(r.wall.Seconds()), tenths(r.hub.totalCPU()), tenths(r.hub.totalCPU()-r.atRest), floors, tenths(r.members.totalCPU()),
		tenths(r.hub.cpu[server])+"/"+tenths(r.hub.cpu[controller]),
		fmt.Sprintf("%.0f", r.hub.peak), fmt.Sprintf("%.0f/%.0f", r.hub.memory[server], r.hub.memory[controller]),
		fmt.Sprint(r.hubWrites), fmt.Sprint(r.memberWrites), r.remark)
	if p.itemize {
		for _, name := range slices.Sorted(maps.Keys(r.hub.cpu)) {
			fmt.Fprintf(p.out, "  %-28s %7.1f CPU s %6.0f MiB\n", name, r.hub.cpu[name], r.hub.memory[name])
		}
	}
}
