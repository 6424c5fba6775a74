package apiserver

import (
	"errors"
	"flag"
	"math"
	"net"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	genericoptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/klog/v2"

	"github.com/skein-dev/skein/internal/kube/gcpace"
	"github.com/skein-dev/skein/internal/storage"
)

// gcPace is below Go's 100% because most of the heap is schemas and caches. Letting it double would be the hub's largest use of memory.
var gcPace = gcpace.Pace{Percent: 35, Headroom: 80 << 20}

// minQuota is enough for a few templates of the largest size.
const minQuota = 16 << 20

type options struct {
	kubeconfig           string
	bindAddress          net.IP
	securePort           int
	listener             net.Listener // if set, it replaces the address and the port
	certFile, keyFile    string
	dataDir              string
	quota                resource.QuantityValue
	memoryLimit          uint64 // in bytes, or 0 if the store need not keep within one
	etcd                 storagebackend.TransportConfig
	etcdDedicated        bool
	allowEmptyStore      bool
	encryptionConfig     string
	admitTemplatesOnHost bool
	maxUserQPS           int
	warningBudget        time.Duration
	audit                genericoptions.AuditOptions
}

func (o *options) permissions() (granted []storage.Permission) {
	if o.etcdDedicated {
		granted = append(granted, storage.MayMaintain)
	}
	if o.allowEmptyStore {
		granted = append(granted, storage.MayStartEmpty)
	}
	return granted
}

// NewCommand returns the command that runs the server until its context ends.
func NewCommand() *cobra.Command {
	o := options{quota: resource.QuantityValue{Quantity: resource.MustParse("8Gi")}, warningBudget: 2 * time.Second, audit: *genericoptions.NewAuditOptions()}
	cmd := &cobra.Command{
		Use:          "apiserver",
		Short:        "Serve Skein's API groups and the fleet endpoint",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.quota.Value() < minQuota {
				return errors.New("--storage-quota must be at least 16Mi")
			}
			if o.maxUserQPS < 1 {
				return errors.New("--max-user-qps must be at least 1")
			}
			gcPace.Keep()
			if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 { // A negative argument only reads GOMEMLIMIT.
				debug.SetMemoryLimit(limit / 10 * 9) // The chart sets it to the pod's limit, which also counts memory that Go does not.
				o.memoryLimit = uint64(limit)
			}
			return o.run(cmd.Context())
		},
	}

	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Kubeconfig of the host, which authenticates and authorizes every caller. In-cluster if empty.")
	flags.IPVar(&o.bindAddress, "bind-address", net.IPv4zero, "Address to listen on.")
	flags.IntVar(&o.securePort, "secure-port", 8443, "Port to serve HTTPS on.")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "Your own serving certificate, reloaded when it changes. Without it the server makes and renews one, and sets the APIServices' caBundle.")
	flags.StringVar(&o.keyFile, "tls-private-key-file", "", "Key of the serving certificate.")
	flags.StringVar(&o.dataDir, "data-dir", storage.DefaultDataDir, "Directory of the embedded etcd.")
	flags.Var(&o.quota, "storage-quota", "How large the embedded etcd may grow. Its volume should be twice as large.")
	flags.StringSliceVar(&o.etcd.ServerList, "etcd-servers", nil, "URLs of an external etcd, to use instead of the embedded one.")
	flags.StringVar(&o.etcd.TrustedCAFile, "etcd-cafile", "", "Authority that signed the external etcd's certificates.")
	flags.StringVar(&o.etcd.CertFile, "etcd-certfile", "", "Client certificate for the external etcd.")
	flags.StringVar(&o.etcd.KeyFile, "etcd-keyfile", "", "Key of the client certificate for the external etcd.")
	flags.BoolVar(&o.etcdDedicated, "etcd-dedicated", false, "The external etcd stores only Skein's data, so the server may compact it, defragment it and clear its NOSPACE alarm.")
	flags.BoolVar(&o.allowEmptyStore, "allow-empty-store", false, "Start a new fleet on an empty store although the host records an earlier one. For a throwaway server beside the installed one.")
	flags.StringVar(&o.encryptionConfig, "encryption-provider-config", "", "EncryptionConfiguration to use instead of a key generated into a Secret on the host.")
	flags.BoolVar(&o.admitTemplatesOnHost, "admit-templates-on-host", false, "Apply the host's admission webhooks and policies to templates, and not only to Skein's own kinds.")
	flags.IntVar(&o.maxUserQPS, "max-user-qps", 500, "Requests a second that one user may make, with bursts of ten times as many. Skein's own processes and system:masters are exempt.")
	o.audit.AddFlags(flags)
	cmd.MarkFlagsMutuallyExclusive("storage-quota", "etcd-servers")
	cmd.MarkFlagsMutuallyExclusive("data-dir", "etcd-servers")
	cmd.MarkFlagsRequiredTogether("tls-cert-file", "tls-private-key-file")

	logging := flag.NewFlagSet("logging", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))
	return cmd
}
