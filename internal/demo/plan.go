package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/demo/process"
)

const (
	planFile = "skein-demo.json"
	// stateDir contains what users need not look at: data, keys and locks.
	stateDir = "state"
	hubName  = "hub"
)

// A plan fixes a demo's shape. It is kept in the directory, and all else follows from it,
// so that a process is started again exactly as it was.
type plan struct {
	Options
	FirstPort int      `json:"firstPort"`
	Programs  programs `json:"programs"`
	// Fleet is the fleet's UID, for which the agents' objects are named.
	Fleet types.UID `json:"fleet"`
	// Ended is set once the demo is down. The next demo may then replace what remains in the directory.
	Ended bool `json:"ended"`

	dir string
}

// readPlan returns nil if the directory has never had a demo.
func readPlan(dir string) (*plan, error) {
	path := filepath.Join(dir, planFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	p := &plan{dir: dir}
	if err := json.Unmarshal(text, p); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return p, nil
}

// save replaces the file in one step, since down depends on it.
func (p *plan) save() error {
	text, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(p.dir, planFile), append(text, '\n'))
}

func (p *plan) hub() cluster { return cluster{plan: p, name: hubName} }

func (p *plan) members() []cluster {
	members := make([]cluster, p.Members)
	for i := range members {
		members[i] = cluster{plan: p, name: fmt.Sprintf("member%d", i+1), index: i + 1}
	}
	return members
}

func (p *plan) clusters() []cluster { return append([]cluster{p.hub()}, p.members()...) }

func (p *plan) fleetKubeconfig() string { return filepath.Join(p.dir, "fleet.kubeconfig") }

func (p *plan) process(name string) process.Process {
	return process.Process{Name: name, Dir: p.dir, LockDir: filepath.Join(p.dir, stateDir)}
}

// components returns all that the demo runs. Those of a cluster are in the order of their start.
func (p *plan) components() []component {
	var all []component
	for _, c := range p.clusters() {
		all = append(all, c.kubernetes()...)
		if c.isHub() {
			all = append(all, c.skein()...)
		} else if c.pulls() {
			all = append(all, c.agent())
		}
	}
	return all
}

// lookUp returns the component of that name, or all those of the cluster of that name.
func (p *plan) lookUp(name string) ([]component, error) {
	var found []component
	var known []string
	for _, c := range p.components() {
		if name == c.Name || name == c.cluster.name {
			found = append(found, c)
		}
		if !slices.Contains(known, c.cluster.name) {
			known = append(known, c.cluster.name)
		}
		known = append(known, c.Name)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the demo has no cluster or process %q; it has %s", name, strings.Join(known, ", "))
	}
	return found, nil
}

// files returns what the demo writes in its directory, apart from the plan.
func (p *plan) files() []string {
	files := []string{filepath.Join(p.dir, stateDir), p.fleetKubeconfig()}
	for _, c := range p.clusters() {
		files = append(files, c.kubeconfig())
	}
	for _, c := range p.components() {
		files = append(files, c.PIDFile(), c.LogFile())
	}
	return files
}
