package demo

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// A demo takes one block of ports. The blocks lie below the range that Linux and macOS give to outgoing
// connections, so the port of a stopped process is still free when it starts again.
const (
	lowestPort = 20000
	// blockSize allows for the hub, the members, the spares of --ha, and a first port that reserves the block.
	blockSize  = 1 + (maxMembers+1+storeMembers)*int(portsPerCluster)
	blocks     = 12000 / blockSize
	maxMembers = 23
)

// A port is the offset of one listener within a cluster's ports.
type port int

const (
	etcdPort port = iota
	etcdHealthPort
	apiServerPort
	controllerManagerPort
	nodesHealthPort
	kubeletPort
	skeinServerPort
	skeinHealthPort
	skeinMetricsPort
	portsPerCluster
)

// metricsAPIPort is used only in members, which have no Skein server and so can reuse its port.
const metricsAPIPort = skeinServerPort

// etcdPeerPort is used only in the spare sets of --ha, which have no kube-apiserver and so can reuse its port.
const etcdPeerPort = apiServerPort

func (c cluster) portNumber(p port) int {
	return c.FirstPort + 1 + c.index*int(portsPerCluster) + int(p)
}

func (c cluster) port(p port) string { return strconv.Itoa(c.portNumber(p)) }

func (c cluster) address(p port) string { return "127.0.0.1:" + c.port(p) }

// claimPorts finds a block in which nothing listens, and listens on its first port.
// That keeps other demos away until this one's processes are there to do so.
func claimPorts() (first int, claim net.Listener, err error) {
	for _, block := range rand.Perm(blocks) {
		first = lowestPort + block*blockSize
		if claim, err = listen(first); err != nil {
			continue
		}
		if err = probe(first+1, first+blockSize); err == nil {
			return first, claim, nil
		}
		err = errors.Join(err, claim.Close())
	}
	return 0, nil, fmt.Errorf("no %d loopback ports in a row are free from %d up: %w", blockSize, lowestPort, err)
}

func probe(from, to int) error {
	for number := from; number < to; number++ {
		listener, err := listen(number)
		if err != nil {
			return err
		}
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}

func listen(number int) (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(number))
}
