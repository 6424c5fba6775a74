package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/skein-dev/skein/internal/kube/servingcert"
	"github.com/skein-dev/skein/internal/testing/expect"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// A daemon is a process of skein that one test starts for itself.
type daemon struct {
	t   *testing.T
	cmd *exec.Cmd
	log string
}

func (e *env) startDaemon(args ...string) daemon {
	e.t.Helper()
	return e.startDaemonWith(nil, args...)
}

// startDaemonWith adds variables, as NAME=VALUE, to the process's environment.
func (e *env) startDaemonWith(variables []string, args ...string) daemon {
	e.t.Helper()
	d := daemon{t: e.t, cmd: exec.Command(program("skein"), args...), log: expect.TempFile(e.t, "log", "")}
	log, err := os.OpenFile(d.log, os.O_WRONLY, 0)
	expect.NoError(e.t, err)
	d.cmd.Stdout, d.cmd.Stderr, d.cmd.Env = log, log, append(os.Environ(), variables...)
	expect.NoError(e.t, d.cmd.Start())
	expect.NoError(e.t, log.Close())
	e.t.Cleanup(func() { _ = d.end(syscall.SIGKILL) })
	return d
}

// end signals the process and returns how it exited.
func (d daemon) end(signal os.Signal) error {
	if err := d.cmd.Process.Signal(signal); err != nil {
		return err
	}
	return d.cmd.Wait()
}

// A sideServer is another API server for the demo's host. The host does not route to it and no controller
// reads it, so a test can kill it or change its flags while others run.
type sideServer struct {
	daemon
	// own and fleet are Skein's groups and the fleet endpoint, on the server's own port.
	own, fleet target
}

// serverArgs are those of the demo's own API server, but for its port and its storage, which starts empty beside the demo's.
func (e *env) serverArgs(port string, flags ...string) []string {
	return append([]string{
		"apiserver", "--bind-address=127.0.0.1", "--secure-port=" + port,
		"--kubeconfig=" + e.hubFile("skein-apiserver.kubeconfig"), "--allow-empty-store",
	}, flags...)
}

func (e *env) startSideServer(flags ...string) sideServer {
	e.t.Helper()
	return e.startSideServerWith(nil, flags...)
}

func (e *env) startSideServerWith(variables []string, flags ...string) sideServer {
	e.t.Helper()
	port := freePort(e.t)
	s := sideServer{e.startDaemonWith(variables, e.serverArgs(port, flags...)...), e.at(port, ""), e.at(port, fleetv1alpha1.ProxyPath)}
	expect.Eventually(e.t, patience, func() error {
		if r := s.own.try("kubectl", "get", "--raw", "/readyz"); r.Code != 0 {
			return fmt.Errorf("%s\nThe server's log:\n%s", r.Output(), expect.ReadFile(e.t, s.log))
		}
		return nil
	})
	return s
}

// direct is the demo's own API server, reached without the host.
func (e *env) direct(path string) target {
	return e.at(e.host.field("apiservice/v1alpha1.fleet.skein.dev", ".spec.service.port").Read(), path)
}

// at is a path on the loopback port of one of Skein's servers, with the credentials of the host's administrator.
func (e *env) at(port, path string) target {
	e.t.Helper()
	config, err := clientcmd.LoadFromFile(e.host.kubeconfig)
	expect.NoError(e.t, err)
	authorities, err := base64.StdEncoding.DecodeString(e.host.field("apiservice/v1alpha1.fleet.skein.dev", ".spec.caBundle").Read())
	expect.NoError(e.t, err)
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.TLSServerName, cluster.CertificateAuthorityData = "https://127.0.0.1:"+port+path, servingcert.Host, authorities
	}
	c := e.host
	c.name, c.kubeconfig = "port "+port+path, expect.TempFile(e.t, "kubeconfig", "")
	expect.NoError(e.t, clientcmd.WriteToFile(*config, c.kubeconfig))
	return c
}

func (e *env) hubFile(name string) string { return filepath.Join(e.dir, "state", "hub", name) }

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	expect.NoError(t, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// userWith makes up a user with skein-user, if fleetAccess is set, and with a ClusterRole in the test's namespace.
func (e *env) userWith(fleetAccess bool, role string) string {
	e.t.Helper()
	user := fmt.Sprintf("%s-%s-%t", e.ns, role, fleetAccess)
	e.host.kubectl("create", "rolebinding", user, "--clusterrole", role, "--user", user)
	if fleetAccess {
		e.host.kubectl("create", "clusterrolebinding", user, "--clusterrole", "skein-user", "--user", user)
		e.host.undo("delete", "clusterrolebinding", user)
		e.fleet.prints("auth", "can-i", "list", "configmaps", "--as", user).Becomes("yes")
	} else {
		e.host.prints("auth", "can-i", "list", "propagationpolicies", "--as", user).Becomes("yes")
	}
	return user
}
