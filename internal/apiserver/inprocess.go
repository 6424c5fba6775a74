package apiserver

import (
	"context"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// InProcess is a server that runs inside another program, as in package hubtest.
// Unlike the command it takes an open port, and leaves the process's garbage collector alone.
type InProcess struct {
	// Kubeconfig is the path of the host's kubeconfig.
	Kubeconfig        string
	Listener          net.Listener
	CertFile, KeyFile string
	DataDir           string
}

// Run serves from an embedded etcd until ctx ends.
func (p InProcess) Run(ctx context.Context) error {
	o := options{kubeconfig: p.Kubeconfig, listener: p.Listener, certFile: p.CertFile, keyFile: p.KeyFile, dataDir: p.DataDir, maxUserQPS: 500}
	o.quota.Quantity = resource.MustParse("1Gi")
	o.warningBudget = 20 * time.Second // It shares its CPU with other servers, and its warnings should not depend on their load.
	return o.run(ctx)
}
