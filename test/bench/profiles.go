package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

// profileSeconds is the length of one CPU profile. A phase has as many as fit, which `go tool pprof` adds up.
const profileSeconds = 10

// profile saves CPU profiles of Skein's two processes until end is called, and then those of their heaps.
func (l *lab) profile(ctx context.Context, phase string) (end func() error) {
	if l.profiles == "" {
		return func() error { return nil }
	}
	server, err := l.serverProfiler()
	if err = errors.Join(err, os.MkdirAll(l.profiles, 0o750)); err != nil {
		return func() error { return err }
	}
	during, stop := context.WithCancel(ctx)
	var saving errgroup.Group
	for process, from := range map[string]profiler{"server": server, "controller": {http.DefaultClient, "http://" + l.profileAddress}} {
		saving.Go(func() error {
			stem := filepath.Join(l.profiles, phase+"-"+process)
			for i := 0; during.Err() == nil; i++ {
				if from.save(ctx, fmt.Sprint("profile?seconds=", profileSeconds), fmt.Sprint(stem, ".cpu", i)) != nil {
					_ = pause(during, sampleGap) // The process may be restarting.
				}
			}
			return from.save(ctx, "heap?gc=1", stem+".heap")
		})
	}
	return func() error {
		stop()
		return saving.Wait()
	}
}

// serverProfiler goes to the server's own port, since the host would answer with its own profiles.
func (l *lab) serverProfiler() (profiler, error) {
	process, err := processOf(filepath.Join(l.dir, "hub-apiserver.pid"))
	if err != nil {
		return profiler{}, err
	}
	args, err := process.CmdLine()
	if err != nil {
		return profiler{}, err
	}
	var p profiler
	for _, arg := range args {
		if port, found := strings.CutPrefix(arg, "--secure-port="); found {
			p.url = "https://127.0.0.1:" + port
		}
	}
	config := rest.CopyConfig(l.host.config)
	config.Insecure, config.CAData, config.CAFile = true, nil, ""
	p.client, err = rest.HTTPClientFor(config)
	return p, err
}

// profiler is a server of /debug/pprof.
type profiler struct {
	client *http.Client
	url    string
}

func (p profiler) save(ctx context.Context, profile, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/debug/pprof/"+profile, nil)
	if err != nil {
		return err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(file, body, 0o600)
}
