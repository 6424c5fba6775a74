package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// The shape of a hub under --ha.
const (
	storeMembers = 3
	storeQuorum  = storeMembers/2 + 1
	replicas     = 2
)

// spare returns a set of ports that no cluster has, for the i-th copy of a process.
func (c cluster) spare(i int) cluster { return cluster{plan: c.plan, index: maxMembers + 1 + i} }

// skein returns Skein's own processes, in the order of their start.
func (c cluster) skein() []component {
	if !c.HA {
		return []component{c.skeinServer(), c.skeinController()}
	}
	return slices.Concat(c.store(), c.serverReplicas(), []component{c.balancer(), c.skeinController(), c.standby()})
}

// skeinService returns what listens where the APIServices and the controllers look for Skein's server.
func (c cluster) skeinService() component {
	if c.HA {
		return c.balancer()
	}
	return c.skeinServer()
}

// store returns the members of Skein's etcd cluster.
func (c cluster) store() []component {
	var peers []string
	for i := range storeMembers {
		peers = append(peers, storeName(i)+"=https://"+c.spare(i).address(etcdPeerPort))
	}
	members := make([]component, storeMembers)
	for i := range members {
		name, at := storeName(i), c.spare(i)
		members[i] = c.component(name, "http://"+at.address(etcdHealthPort)+"/readyz", c.Programs.Skein, "demo", "etcd",
			"--data-dir="+c.file(name),
			"--address="+at.address(etcdPort),
			"--health-address="+at.address(etcdHealthPort),
			"--name="+name,
			"--peer-address="+at.address(etcdPeerPort),
			"--initial-cluster="+strings.Join(peers, ","),
			"--cert-file="+c.file("store.crt"),
			"--key-file="+c.file("store.key"),
			"--trusted-ca-file="+c.file("store-ca.crt"),
		)
		// An etcd member is ready only with a quorum, so the first to start launches a second without waiting for it.
		members[i].prepare = func(context.Context) error {
			if slices.ContainsFunc(members, component.Running) {
				return nil
			}
			next := members[(i+1)%storeMembers]
			return next.Start(next.command)
		}
	}
	return members
}

func storeName(i int) string { return "store" + strconv.Itoa(i+1) }

// storeSecret contains the credentials for the store.
const storeSecret = "skein-etcd"

// storeValues choose the chart's form for an external etcd.
func (c cluster) storeValues() []byte {
	var servers []string
	for i := range storeMembers {
		servers = append(servers, "https://"+c.spare(i).address(etcdPort))
	}
	return fmt.Appendf(nil, "etcd: {servers: [%s], secret: %s, dedicated: true}", strings.Join(servers, ", "), storeSecret)
}

func (c cluster) applyStoreSecret(ctx context.Context) error {
	_, host, err1 := c.connect()
	authority, err2 := os.ReadFile(c.file("store-ca.crt"))
	certificate, err3 := os.ReadFile(c.file("store.crt"))
	key, err4 := os.ReadFile(c.file("store.key"))
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	secret := corev1ac.Secret(storeSecret, fleetv1alpha1.SystemNamespace).WithData(map[string][]byte{"ca.crt": authority, "tls.crt": certificate, "tls.key": key})
	_, err := host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace).Apply(ctx, secret, applying)
	return err
}

// serverReplicas are copies of skeinServer that listen on other ports and start after the store.
func (c cluster) serverReplicas() []component {
	servers := make([]component, replicas)
	for i := range servers {
		at := c.spare(i)
		server := c.skeinServer().afterSome(storeQuorum, c.store()).with("--secure-port=" + at.port(skeinServerPort))
		server.readyURL = "https://" + at.address(skeinServerPort) + "/readyz"
		if i > 0 {
			server.Name += strconv.Itoa(i + 1)
		}
		servers[i] = server
	}
	return servers
}

func (c cluster) balancer() component {
	var addresses []string
	for i := range replicas {
		addresses = append(addresses, c.spare(i).address(skeinServerPort))
	}
	return c.component("balancer", "https://"+c.address(skeinServerPort)+"/readyz", c.Programs.Skein, "demo", "balancer",
		"--address="+c.address(skeinServerPort),
		"--replicas="+strings.Join(addresses, ","),
	).afterSome(1, c.serverReplicas())
}

// standby is the second controller. It starts after the first, and so finds the Lease taken.
func (c cluster) standby() component {
	at := c.spare(1)
	standby := c.skeinController().with(
		"--health-probe-bind-address="+at.address(skeinHealthPort),
		"--metrics-bind-address="+at.address(skeinMetricsPort),
	)
	standby.Name += "2"
	standby.readyURL = "http://" + at.address(skeinHealthPort) + "/readyz"
	return standby
}
