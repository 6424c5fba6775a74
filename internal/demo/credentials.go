package demo

import (
	"errors"
	"os"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/skein-dev/skein/internal/demo/nodes"
	"github.com/skein-dev/skein/internal/demo/pki"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
)

const (
	adminName      = "admin"
	frontProxyName = "front-proxy-client"
)

// writeCredentials gives a new cluster its keys, certificates and kubeconfigs. Etcd, the kubelets and the
// aggregator each have an authority of their own, so that no certificate the cluster signs can pose as them.
func (c cluster) writeCredentials() error {
	if err := os.MkdirAll(c.file(""), 0o700); err != nil {
		return err
	}
	localhost := []string{"localhost"}
	identities := map[string]pki.Identity{
		"serving": {Name: "kube-apiserver", Hosts: localhost},
		"admin":   {Name: adminName, Groups: []string{user.SystemPrivilegedGroup}},
	}
	if c.isHub() {
		identities["kube-controller-manager"] = pki.Identity{Name: user.KubeControllerManager}
	} else {
		identities["metrics"] = pki.Identity{Name: "metrics", Hosts: []string{nodes.MetricsHost}}
	}
	_, err := pki.NewKey(c.file("service-account"))
	err = errors.Join(err,
		c.certify("ca", identities),
		c.certify("etcd-ca", map[string]pki.Identity{"etcd": {Name: "etcd", Hosts: localhost}}),
		c.certify("kubelet-ca", map[string]pki.Identity{"kubelet": {Name: "kubelet", Hosts: localhost}, "kubelet-client": {Name: "kube-apiserver"}}),
		c.certify("front-proxy-ca", map[string]pki.Identity{"front-proxy": {Name: frontProxyName}}))
	if c.isHub() && c.HA {
		err = errors.Join(err, c.certify("store-ca", map[string]pki.Identity{"store": {Name: "store", Hosts: localhost}}))
	}
	if err != nil {
		return err
	}
	if err := c.writeKubeconfig(c.kubeconfig(), c.certificate("admin")); err != nil || !c.isHub() {
		return err
	}
	if err := c.writeKubeconfig(c.file("kube-controller-manager.kubeconfig"), c.certificate("kube-controller-manager")); err != nil {
		return err
	}
	host, err := clientcmd.LoadFromFile(c.kubeconfig())
	if err != nil {
		return err
	}
	fleet, err := hubconfig.FleetKubeconfig(host)
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(*fleet, c.fleetKubeconfig())
}

// certify makes an authority, and a certificate for each identity, in files named by their keys.
func (c cluster) certify(name string, identities map[string]pki.Identity) error {
	authority, err := pki.NewAuthority(c.file(name), c.name+"-"+name)
	if err != nil {
		return err
	}
	for file, identity := range identities {
		if err := authority.Issue(c.file(file), identity); err != nil {
			return err
		}
	}
	return nil
}

func (c cluster) certificate(name string) *clientcmdapi.AuthInfo {
	return &clientcmdapi.AuthInfo{ClientCertificate: c.file(name + ".crt"), ClientKey: c.file(name + ".key")}
}

// writeKubeconfig embeds every certificate, and names every entry for the cluster, so that the files can be copied and merged.
func (c cluster) writeKubeconfig(path string, credential *clientcmdapi.AuthInfo) error {
	name := c.userName()
	config := clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: "https://" + c.address(apiServerPort), CertificateAuthority: c.file("ca.crt")},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: credential},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	if err := clientcmdapi.FlattenConfig(&config); err != nil {
		return err
	}
	return clientcmd.WriteToFile(config, path)
}

// connect returns the administrator's connection.
func (c cluster) connect() (*rest.Config, kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig())
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	return config, client, err
}
