// Package agent defines what the hub, the CLI and the agent of a Pull member must agree on: an agent's user name, the contents
// of a registration token, and how a Cluster records its agent. It calls no server.
package agent

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// These are stored, so they must not change.
const (
	// UserAnnotation, on a Cluster, names the only user that may act as the cluster's agent.
	UserAnnotation = fleetv1alpha1.GroupName + "/agent"
	// Finalizer blocks a Cluster's deletion until its agent's rights on the host have been removed.
	Finalizer = fleetv1alpha1.GroupName + "/agent-rights"
	// ClusterIDAnnotation is on an agent's first certificate request. Its value is the UID of the member's kube-system namespace.
	ClusterIDAnnotation = fleetv1alpha1.GroupName + "/cluster-id"
	// ReplaceAnnotation is "true" on that request if the member was rebuilt, and is to take the place of the one that has its name.
	ReplaceAnnotation = fleetv1alpha1.GroupName + "/replace"
	// FactPrefix begins the key of every label that states a reported fact, as opposed to a user's choice.
	FactPrefix = "facts." + fleetv1alpha1.GroupName + "/"
	// LeaseName is the name of the agent's Lease, which is on the host in the cluster's execution namespace.
	LeaseName = "skein-agent"
	// RolePrefix, followed by a cluster's name, is the name of its agent's ClusterRole and role bindings on the host.
	RolePrefix = "skein-agent:"

	userPrefix    = "skein:agent:"
	accountPrefix = "agent."
)

// An agent's user name consists of its cluster's name and a part that is new with each registration. A certificate cannot be
// revoked, so the new part is what keeps an old certificate from acting for a later cluster of the same name.
var users = regexp.MustCompile(`^(?:` + userPrefix + `([a-z0-9-]+):|` +
	regexp.QuoteMeta(serviceaccount.MakeUsername(fleetv1alpha1.SystemNamespace, accountPrefix)) + `([a-z0-9-]+)\.)[a-z0-9]+$`)

// CertificateUser returns the user name of an agent that registers with the given public key, in DER. The name includes a hash
// of the key, so nobody can register under an earlier agent's name. Renewals keep the name.
func CertificateUser(cluster string, publicKey []byte) string {
	sum := sha256.Sum256(publicKey)
	return userPrefix + cluster + ":" + hex.EncodeToString(sum[:16])
}

// AccountName names the ServiceAccount, in Skein's namespace, of an agent that has no certificate.
func AccountName(cluster, registration string) string {
	return accountPrefix + cluster + "." + registration
}

// ClusterOf returns the cluster in an agent's user name, or false if the name is not an agent's. It does not check that the
// user is still that cluster's agent: see Of.
func ClusterOf(user string) (string, bool) {
	match := users.FindStringSubmatch(user)
	if match == nil {
		return "", false
	}
	return match[1] + match[2], true
}

// Of returns the user name of a cluster's current agent, or "" if it has none. The cluster may be nil.
func Of(cluster *clusterv1alpha1.Cluster) string {
	if cluster == nil || cluster.Spec.SyncMode != clusterv1alpha1.Pull {
		return ""
	}
	user := cluster.Annotations[UserAnnotation]
	if name, _ := ClusterOf(user); name != cluster.Name {
		return ""
	}
	return user
}
