package demo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type programs struct {
	Skein string `json:"skein"`
	// Kubernetes are the sets of programs that the clusters use round-robin, starting with the host.
	Kubernetes []kubernetesPrograms `json:"kubernetes"`
}

type kubernetesPrograms struct {
	APIServer         string `json:"kubeAPIServer"`
	ControllerManager string `json:"kubeControllerManager"`
}

// findPrograms finds Kubernetes in each of dirs or, given none, beside skein and then on PATH.
func findPrograms(dirs []string) (programs, error) {
	self, err := os.Executable()
	if err != nil {
		return programs{}, err
	}
	found := programs{Skein: self}
	for _, dir := range dirs {
		if dir, err = filepath.Abs(dir); err != nil {
			return programs{}, err
		}
		kubernetes, missing := findKubernetes(dir)
		if missing != "" {
			return programs{}, fmt.Errorf("--kubernetes: cannot find %s in %s", missing, dir)
		}
		found.Kubernetes = append(found.Kubernetes, kubernetes)
	}
	if len(dirs) == 0 {
		kubernetes, missing := findKubernetes(filepath.Dir(self), "")
		if missing != "" {
			return programs{}, fmt.Errorf("cannot find %s in %s or on PATH: "+
				"install Kubernetes' server programs, 1.30 or later, as `micromamba install -c conda-forge kubernetes-server` does, or run `make tools` in Skein's source",
				missing, filepath.Dir(self))
		}
		found.Kubernetes = append(found.Kubernetes, kubernetes)
	}
	return found, nil
}

// findKubernetes takes each program from the first directory that has it. The empty one stands for PATH.
func findKubernetes(dirs ...string) (found kubernetesPrograms, missing string) {
	var names []string
	find := func(name string) string {
		for _, dir := range dirs {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path
			}
		}
		names = append(names, name)
		return ""
	}
	found = kubernetesPrograms{APIServer: find("kube-apiserver"), ControllerManager: find("kube-controller-manager")}
	return found, strings.Join(names, " and ")
}
