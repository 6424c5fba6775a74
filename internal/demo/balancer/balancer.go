// Package balancer stands in for the Service in front of the replicas of Skein's API server.
// It listens on one loopback port, and passes each connection on, unread, to a replica that is ready.
package balancer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// probeTimeout is how long a frozen replica can delay a new connection.
const probeTimeout = 3 * time.Second

// NewCommand returns the hidden command that runs the balancer.
func NewCommand() *cobra.Command {
	var b balancer
	var address string
	cmd := &cobra.Command{
		Use:    "balancer",
		Short:  "Balance connections among the demo's API server replicas",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// Like a kubelet's probe, it sends no credential and verifies nothing.
			b.prober, err = rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{Insecure: true}, Timeout: probeTimeout})
			if err != nil {
				return err
			}
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return err
			}
			return b.serve(cmd.Context(), listener)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&address, "address", "", "Address to listen on.")
	flags.StringSliceVar(&b.replicas, "replicas", nil, "Addresses of the replicas.")
	return cmd
}

type balancer struct {
	replicas []string
	prober   *http.Client
}

func (b *balancer) serve(ctx context.Context, listener net.Listener) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for turn := 0; ; turn++ {
		caller, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		go b.forward(ctx, caller, turn)
	}
}

// forward connects caller to the replica whose turn it is, or else to the next that is ready.
func (b *balancer) forward(ctx context.Context, caller net.Conn, turn int) {
	defer caller.Close()
	for i := range b.replicas {
		address := b.replicas[(turn+i)%len(b.replicas)]
		replica, err := b.dial(ctx, address)
		if err != nil {
			klog.FromContext(ctx).Info("Passing over a replica", "address", address, "reason", err)
			continue
		}
		go relay(replica, caller)
		relay(caller, replica)
		return
	}
}

func (b *balancer) dial(ctx context.Context, address string) (net.Conn, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/readyz", nil)
	if err != nil {
		return nil, err
	}
	response, err := b.prober.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// relay copies until from ends or fails, and then closes to, which ends the relay in the other direction too.
func relay(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from)
}
