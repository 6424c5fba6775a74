// Package nodes simulates the nodes of one demo cluster: it is their scheduler and their kubelet.
// It touches that cluster's Nodes, their Leases, Pods and the APIService of metrics.k8s.io, and answers its API server on loopback.
// No container is ever run.
package nodes

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// retryDelay is the pause after a failed write. Failures here are outages of the API server, or conflicts.
const retryDelay = 500 * time.Millisecond

// NewCommand returns the hidden command that simulates a cluster's nodes.
func NewCommand() *cobra.Command {
	var kubeconfig, podCIDR, healthAddress string
	var kubelets endpoint
	var metrics metricsAPI
	cmd := &cobra.Command{
		Use:    "nodes",
		Short:  "Simulate the nodes of a demo cluster",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			podRange, err := netip.ParsePrefix(podCIDR)
			if err != nil {
				return err
			}
			config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
			if err != nil {
				return err
			}
			config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
			return run(cmd.Context(), config, podRange, kubelets, metrics, healthAddress)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Kubeconfig of the cluster.")
	flags.StringVar(&podCIDR, "pod-cidr", "", "Range of the pods' addresses.")
	flags.Int32Var(&kubelets.port, "kubelet-port", 0, "Loopback port for logs, exec and port-forward.")
	flags.StringVar(&kubelets.certFile, "cert-file", "", "Certificate of that port.")
	flags.StringVar(&kubelets.keyFile, "key-file", "", "Key of that certificate.")
	flags.StringVar(&kubelets.clientCAFile, "client-ca-file", "", "Authority of those who may call that port.")
	flags.StringVar(&healthAddress, "health-address", "", "Address of /readyz.")
	metrics.addFlags(flags)
	return cmd
}

func run(ctx context.Context, config *rest.Config, podRange netip.Prefix, kubelets endpoint, metrics metricsAPI, healthAddress string) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	server, err := kubelets.serve()
	if err != nil {
		return err
	}
	defer server.Close()
	if err := register(ctx, client, kubelets.port); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	pods, nodes := factory.Core().V1().Pods(), factory.Core().V1().Nodes()
	scheduler, err := newScheduler(client, pods, nodes)
	if err != nil {
		return err
	}
	kubelet, err := newKubelet(client, pods, nodes.Lister(), podRange)
	if err != nil {
		return err
	}
	factory.StartWithContext(ctx)
	if err := factory.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return err
	}
	if metrics.address != "" {
		stop, err := metrics.serve(ctx, config, meter{client: client, pods: pods.Lister(), nodes: nodes.Lister()})
		if err != nil {
			return err
		}
		defer stop()
	}

	// Listen only after the caches are filled, so that any answer means "ready".
	listener, err := net.Listen("tcp", healthAddress)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	healthz.InstallReadyzHandler(mux)
	health := &http.Server{Handler: mux, ReadHeaderTimeout: time.Second}
	go func() { _ = health.Serve(listener) }() // ends with Close
	defer health.Close()

	var loops sync.WaitGroup
	loops.Go(func() { scheduler.run(ctx) })
	loops.Go(func() { kubelet.run(ctx) })
	loops.Go(func() { heartbeat(ctx, client, nodes.Lister()) })
	loops.Wait()
	return nil
}
