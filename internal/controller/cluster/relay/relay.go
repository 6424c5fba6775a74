// Package relay is the agent's controller `tunnel`. It keeps a tunnel open to each replica of Skein's API server, and passes the
// requests that arrive there to its own cluster's API server, with the agent's rights. It dials nothing else.
package relay

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/tunnel"
)

const (
	// The host chooses the replica that a dial reaches, so it can take a few to reach them all.
	minPause, maxPause = 50 * time.Millisecond, 5 * time.Second
	headerTimeout      = time.Minute
)

// news is what one tunnel has announced, or that it has ended.
type news struct {
	tunnel.Announcement
	ended bool
}

// Run keeps the tunnels of cluster open until ctx ends.
func Run(ctx context.Context, host *rest.Config, cluster string, member *rest.Config) error {
	handler, err := toMember(member)
	if err != nil {
		return err
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	// open has, for each replica that is connected, all the replicas that it knows of.
	open, updates, pause := map[string][]string{}, make(chan news), minPause
	for {
		var retry <-chan time.Time
		if lacksReplica(open) {
			retry = time.After(wait.Jitter(pause, 0.5))
		}
		select {
		case <-ctx.Done():
			return nil
		case update := <-updates:
			if open[update.Replica], pause = update.Replicas, minPause; update.ended {
				delete(open, update.Replica)
			}
		case <-retry:
			end, first, err := tunnel.Dial(ctx, host, cluster, slices.Collect(maps.Keys(open)))
			if err == nil {
				open[first.Replica], pause = first.Replicas, minPause
				serving.Go(func() { serve(ctx, end, first.Replica, handler, updates) })
				continue
			}
			longer := min(pause*3/2, maxPause)
			if longer == maxPause && pause < maxPause && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "Cannot open a tunnel to every replica of the hub, and will keep trying", "open", len(open))
			}
			pause = longer
		}
	}
}

func lacksReplica(open map[string][]string) bool {
	for _, replicas := range open {
		for _, replica := range replicas {
			if _, connected := open[replica]; !connected {
				return true
			}
		}
	}
	return len(open) == 0
}

// serve answers the hub's requests on one tunnel, and passes on its announcements, until it ends.
func serve(ctx context.Context, end *tunnel.AgentEnd, replica string, handler http.Handler, updates chan<- news) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout}
	go func() { _ = server.Serve(end) }()
	defer end.Close()
	defer context.AfterFunc(ctx, func() { _ = end.Close() })()
	for ended := false; !ended; {
		announcement, err := end.Next()
		announcement.Replica, ended = replica, err != nil
		select {
		case updates <- news{announcement, ended}:
		case <-ctx.Done():
			return
		}
	}
}

// toMember returns a handler that sends each request to the member's API server, whatever host it names.
func toMember(member *rest.Config) (http.Handler, error) {
	member = rest.CopyConfig(member)
	member.NextProtos = []string{"http/1.1"} // HTTP/2 cannot upgrade a connection, as exec and port-forward do.
	target, _, err1 := rest.DefaultServerUrlFor(member)
	transport, err2 := rest.TransportFor(member)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		Transport: transport, FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refusal := apierrors.NewServiceUnavailable("its agent cannot reach its API server: " + err.Error())
			responsewriters.WriteRawJSON(http.StatusServiceUnavailable, responsewriters.ErrorToAPIStatus(refusal), w)
		},
	}, nil
}
