package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	sampleGap = 250 * time.Millisecond
	// The hub has settled when, for calmSamples in a row, it has used no more than calmCores above its use at rest.
	calmSamples = 8
	calmCores   = 0.1
)

// usage is what some processes have spent, by the names of their pid files.
type usage struct {
	pattern string
	// cpu is in seconds. memory is anonymous resident memory at its peak, in MiB, and peak that of their sum.
	cpu, memory map[string]float64
	peak        float64
	lastCPU     map[int]float64
}

func meter(dir, prefix string) *usage {
	u := &usage{pattern: filepath.Join(dir, prefix+"*.pid"), cpu: map[string]float64{}, memory: map[string]float64{}, lastCPU: map[int]float64{}}
	u.sample()
	clear(u.cpu)
	return u
}

// sample reads the pid files anew each time, and passes over a process that is being restarted.
func (u *usage) sample() {
	files, _ := filepath.Glob(u.pattern)
	sum := 0.0
	for _, file := range files {
		process, err := processOf(file)
		if err != nil {
			continue
		}
		stat, err1 := process.Stat()
		status, err2 := process.NewStatus()
		if errors.Join(err1, err2) != nil {
			continue
		}
		name, memory := strings.TrimSuffix(filepath.Base(file), ".pid"), float64(status.RssAnon)/(1<<20)
		u.cpu[name] += stat.CPUTime() - u.lastCPU[process.PID]
		u.lastCPU[process.PID], u.memory[name] = stat.CPUTime(), max(u.memory[name], memory)
		sum += memory
	}
	u.peak = max(u.peak, sum)
}

func processOf(pidFile string) (procfs.Proc, error) {
	text, err1 := os.ReadFile(pidFile)
	pid, err2 := strconv.Atoi(strings.TrimSpace(string(text)))
	process, err3 := procfs.NewProc(pid)
	return process, errors.Join(err1, err2, err3)
}

func (u *usage) totalCPU() (seconds float64) {
	for _, cpu := range u.cpu {
		seconds += cpu
	}
	return seconds
}

// result is what a phase cost. Every figure but wall goes on counting until the hub has settled, so that deferred work is charged
// too.
type result struct {
	wall time.Duration
	// atRest is the CPU that the hub would have spent anyway while the figures were counted.
	atRest                  float64
	hub, members            *usage
	hubWrites, memberWrites int
	remark                  string
}

func (l *lab) measure(ctx context.Context, p phase) (*result, error) {
	if p.before != nil {
		if err := p.before(l, ctx); err != nil {
			return nil, err
		}
	}
	revision, err := l.revision(ctx)
	if err != nil {
		return nil, err
	}
	written := l.memberWrites()
	r := &result{hub: meter(l.dir, "hub"), members: meter(l.dir, "member")}
	if err := l.runAndSettle(ctx, p, r); err != nil {
		return nil, err
	}
	if r.hubWrites, err = l.revision(ctx); err != nil {
		return nil, err
	}
	r.hubWrites, r.memberWrites = r.hubWrites-revision, l.memberWrites()-written
	if p.after != nil {
		err = p.after(l, ctx)
	}
	return r, err
}

func (l *lab) runAndSettle(ctx context.Context, p phase, r *result) error {
	start, done := time.Now(), make(chan error, 1)
	go func() {
		remark, err := p.run(l, ctx)
		r.wall, r.remark = time.Since(start), remark
		done <- err
	}()
	var sinceGoal []float64
	for {
		if err := pause(ctx, sampleGap); err != nil {
			return err
		}
		r.hub.sample()
		r.members.sample()
		select {
		case err := <-done:
			if err != nil {
				return err
			}
			done = nil
		default:
		}
		if done != nil {
			continue
		}
		if p.rests && len(sinceGoal) == 0 {
			l.idleCores = r.hub.totalCPU() / time.Since(start).Seconds()
			r.remark = fmt.Sprintf("%.2f cores", l.idleCores)
		}
		r.atRest = l.idleCores * time.Since(start).Seconds()
		sinceGoal = append(sinceGoal, r.hub.totalCPU())
		if n := len(sinceGoal) - 1; p.rests || n >= calmSamples && sinceGoal[n]-sinceGoal[n-calmSamples] < (l.idleCores+calmCores)*(calmSamples*sampleGap).Seconds() {
			return nil
		}
	}
}

// memberWrites returns how often the members' Deployments have changed.
func (l *lab) memberWrites() (writes int) {
	for _, s := range l.sites {
		writes += s.writes()
	}
	return writes
}
