package demo

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skein-dev/skein/internal/cli/install"
)

// A cluster is the hub or a member.
type cluster struct {
	*plan
	name string
	// index is 0 for the hub and N for memberN. It sets the cluster's ports and address ranges apart.
	index int
}

func (c cluster) isHub() bool { return c.index == 0 }

// hasNodes is false for a bare hub, so that a benchmark does not charge Skein for simulating them.
func (c cluster) hasNodes() bool { return !c.isHub() || !c.Bare }

// file is the path of something in the cluster's own directory.
func (c cluster) file(name string) string { return filepath.Join(c.dir, stateDir, c.name, name) }

// userName is what users call the Kubernetes cluster. The hub is the host together with Skein.
func (c cluster) userName() string {
	if c.isHub() {
		return "host"
	}
	return c.name
}

// kubeconfig is the path of the administrator's kubeconfig.
func (c cluster) kubeconfig() string { return filepath.Join(c.dir, c.userName()+".kubeconfig") }

func (c cluster) programs() kubernetesPrograms {
	if len(c.Programs.Kubernetes) == 0 {
		return kubernetesPrograms{} // a plan that names none can still be taken down
	}
	return c.Programs.Kubernetes[c.index%len(c.Programs.Kubernetes)]
}

func (c cluster) component(name, readyURL string, command ...string) component {
	return component{Process: c.process(c.name + "-" + name), cluster: c, readyURL: readyURL, command: command}
}

// kubernetes returns the components of the cluster itself, in the order of their start.
func (c cluster) kubernetes() []component {
	components := []component{c.etcd(), c.apiServer(), c.controllerManager()}
	if c.hasNodes() {
		components = append(components, c.nodes())
	}
	return components
}

func (c cluster) etcd() component {
	return c.component("etcd", "http://"+c.address(etcdHealthPort)+"/readyz", c.Programs.Skein, "demo", "etcd",
		"--data-dir="+c.file("etcd"),
		"--address="+c.address(etcdPort),
		"--health-address="+c.address(etcdHealthPort),
		"--cert-file="+c.file("etcd.crt"),
		"--key-file="+c.file("etcd.key"),
		"--trusted-ca-file="+c.file("etcd-ca.crt"),
	)
}

func (c cluster) apiServer() component {
	return c.component("kube-apiserver", "https://"+c.address(apiServerPort)+"/readyz", c.programs().APIServer,
		"--bind-address=127.0.0.1",
		"--secure-port="+c.port(apiServerPort),
		"--tls-cert-file="+c.file("serving.crt"),
		"--tls-private-key-file="+c.file("serving.key"),
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none", // an endpoint cannot be a loopback address
		"--shutdown-send-retry-after",     // or it waits for every watch to end
		fmt.Sprintf("--service-cluster-ip-range=10.%d.0.0/16", 96+c.index),
		"--allow-privileged",

		"--etcd-servers=https://"+c.address(etcdPort),
		"--etcd-cafile="+c.file("etcd-ca.crt"),
		"--etcd-certfile="+c.file("etcd.crt"),
		"--etcd-keyfile="+c.file("etcd.key"),

		"--kubelet-certificate-authority="+c.file("kubelet-ca.crt"),
		"--kubelet-client-certificate="+c.file("kubelet-client.crt"),
		"--kubelet-client-key="+c.file("kubelet-client.key"),

		"--authorization-mode=Node,RBAC",
		"--client-ca-file="+c.file("ca.crt"),
		"--enable-bootstrap-token-auth",
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file="+c.file("service-account.key"),
		"--service-account-signing-key-file="+c.file("service-account.key"),

		"--proxy-client-cert-file="+c.file("front-proxy.crt"),
		"--proxy-client-key-file="+c.file("front-proxy.key"),
		"--requestheader-client-ca-file="+c.file("front-proxy-ca.crt"),
		"--requestheader-allowed-names="+frontProxyName,
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
	).after(c.etcd())
}

func (c cluster) controllerManager() component {
	controllers := "*,bootstrap-signer-controller,token-cleaner-controller"
	if c.Bare && !c.isHub() {
		for _, workload := range []string{"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob", "horizontal-pod-autoscaler"} {
			controllers += ",-" + workload + "-controller"
		}
	}
	// On the host each controller has its own ServiceAccount, as under kubeadm, because those controllers call Skein's API. Members
	// start sooner without the forty accounts.
	kubeconfig := c.kubeconfig()
	if c.isHub() {
		kubeconfig = c.file("kube-controller-manager.kubeconfig")
	}
	return c.component("kube-controller-manager", "https://"+c.address(controllerManagerPort)+"/healthz", c.programs().ControllerManager,
		"--kubeconfig="+kubeconfig,
		"--use-service-account-credentials="+strconv.FormatBool(c.isHub()),
		"--controllers="+controllers,
		"--leader-elect=false",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
		"--bind-address=127.0.0.1",
		"--secure-port="+c.port(controllerManagerPort),
		"--tls-cert-file="+c.file("serving.crt"),
		"--tls-private-key-file="+c.file("serving.key"),
		"--root-ca-file="+c.file("ca.crt"),
		"--cluster-signing-cert-file="+c.file("ca.crt"),
		"--cluster-signing-key-file="+c.file("ca.key"),
		"--service-account-private-key-file="+c.file("service-account.key"),
		"--flex-volume-plugin-dir="+c.file("volume-plugins"), // or it makes one under /usr
	).after(c.apiServer())
}

func (c cluster) nodes() component {
	nodes := c.component("nodes", "http://"+c.address(nodesHealthPort)+"/readyz", c.Programs.Skein, "demo", "nodes",
		"--kubeconfig="+c.kubeconfig(),
		fmt.Sprintf("--pod-cidr=10.%d.0.0/16", 200+c.index),
		"--kubelet-port="+c.port(kubeletPort),
		"--cert-file="+c.file("kubelet.crt"),
		"--key-file="+c.file("kubelet.key"),
		"--client-ca-file="+c.file("kubelet-ca.crt"),
		"--health-address="+c.address(nodesHealthPort),
	).after(c.apiServer())
	if !c.isHub() && !c.Bare {
		nodes.command = append(nodes.command,
			"--metrics-api-address="+c.address(metricsAPIPort),
			"--metrics-api-cert-file="+c.file("metrics.crt"),
			"--metrics-api-key-file="+c.file("metrics.key"),
			"--metrics-api-ca-file="+c.file("ca.crt"),
			"--metrics-api-client-ca-file="+c.file("front-proxy-ca.crt"))
	}
	return nodes
}

func (c cluster) skeinServer() component {
	server := c.component("apiserver", "https://"+c.address(skeinServerPort)+"/readyz", c.Programs.Skein,
		"--bind-address=127.0.0.1",
		"--secure-port="+c.port(skeinServerPort),
		"--audit-log-path="+c.file("audit.log"),
	).after(c.apiServer())
	server.deployment, server.prepare = install.Server, c.route
	return server
}

func (c cluster) skeinController() component {
	controller := c.component("controller", "http://"+c.address(skeinHealthPort)+"/readyz", c.Programs.Skein,
		"--server=https://"+c.address(skeinServerPort),
		"--health-probe-bind-address="+c.address(skeinHealthPort),
		"--metrics-bind-address="+c.address(skeinMetricsPort),
		"--cluster-monitor-grace-period=15s",
		"--eviction-settle-time=5s",
		"--unschedulable-threshold=10s",
		"--controllers=*,hpaScaleTargetMarker,deploymentReplicasSyncer",
		"--horizontal-pod-autoscaler-sync-period=2s",
	).after(c.skeinService())
	controller.deployment = install.Controller
	controller.command = slices.Concat(controller.command, quickProbes, strings.Fields(c.ControllerFlags))
	return controller
}

// quickProbes make an outage show within seconds, so that it can be watched.
var quickProbes = []string{"--cluster-status-update-frequency=2s", "--cluster-failure-threshold=8s", "--cluster-success-threshold=2s"}
