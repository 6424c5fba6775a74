// Package etcd is the store of one of the demo's Kubernetes clusters, or one member of Skein's under --ha.
// It touches its data directory and loopback ports.
package etcd

import (
	"net/url"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/embed"
)

// NewCommand returns the hidden command that runs a single etcd member.
func NewCommand() *cobra.Command {
	config := embed.NewConfig()
	var address, healthAddress, peerAddress string
	cmd := &cobra.Command{
		Use:    "etcd",
		Short:  "Run the etcd of a demo cluster",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.ListenClientUrls = []url.URL{{Scheme: "https", Host: address}}
			config.AdvertiseClientUrls = config.ListenClientUrls
			config.ListenMetricsUrls = []url.URL{{Scheme: "http", Host: healthAddress}}
			config.ClientTLSInfo.ClientCertAuth = true
			config.EnableGRPCGateway = false
			if peerAddress == "" {
				// A single member waits for an election timeout too, and cannot lose the election, so the timeout is short.
				config.ListenPeerUrls, config.TickMs, config.ElectionMs = nil, 50, 250
			} else {
				config.ListenPeerUrls = []url.URL{{Scheme: "https", Host: peerAddress}}
				config.AdvertisePeerUrls, config.PeerTLSInfo = config.ListenPeerUrls, config.ClientTLSInfo
			}
			config.LogLevel = "error"
			server, err := embed.StartEtcd(config)
			if err != nil {
				return err
			}
			defer server.Close()
			select {
			case <-cmd.Context().Done():
				return nil
			case err := <-server.Err():
				return err
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Dir, "data-dir", "", "Directory of the data.")
	flags.StringVar(&address, "address", "", "Address for clients.")
	flags.StringVar(&healthAddress, "health-address", "", "Address of /readyz.")
	flags.StringVar(&peerAddress, "peer-address", "", "Address for the other members, if there are any.")
	flags.StringVar(&config.Name, "name", config.Name, "This member's name.")
	flags.StringVar(&config.InitialCluster, "initial-cluster", config.InitialCluster, "Every member, as NAME=URL.")
	flags.StringVar(&config.ClientTLSInfo.CertFile, "cert-file", "", "Serving certificate.")
	flags.StringVar(&config.ClientTLSInfo.KeyFile, "key-file", "", "Key of the serving certificate.")
	flags.StringVar(&config.ClientTLSInfo.TrustedCAFile, "trusted-ca-file", "", "Authority of clients' certificates.")
	return cmd
}
