package controller

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The names that --controllers knows. Claiming, scheduling and the upkeep of namespaces always run.
const (
	nameCluster       = "cluster"
	nameClusterStatus = "clusterStatus"
	nameNamespace     = "namespace"
	nameBinding       = "binding"
	nameBindingStatus = "bindingStatus"
	nameExecution     = "execution"
	nameUnifiedAuth   = "unifiedAuth"
	nameWorkStatus    = "workStatus"

	nameClusterProfile = "clusterProfile"

	nameFederatedHPA   = "federatedHorizontalPodAutoscaler"
	nameCronHPA        = "cronFederatedHorizontalPodAutoscaler"
	nameHPAMarker      = "hpaScaleTargetMarker"
	nameReplicasSyncer = "deploymentReplicasSyncer"

	nameAgentCSRApproving = "agentcsrapproving"
	nameCertRotation      = "certRotation"
	nameTunnel            = "tunnel"

	nameGracefulEviction    = "gracefulEviction"
	nameApplicationFailover = "applicationFailover"
	nameRemedy              = "remedy"
	nameWorkloadRebalancer  = "workloadRebalancer"

	nameServiceExport         = "serviceExport"
	nameEndpointSlice         = "endpointSlice"
	nameServiceImport         = "serviceImport"
	nameMultiClusterService   = "multiclusterservice"
	nameEndpointSliceCollect  = "endpointsliceCollect"
	nameEndpointSliceDispatch = "endpointsliceDispatch"
	nameQuotaSync             = "federatedResourceQuotaSync"
	nameQuotaStatus           = "federatedResourceQuotaStatus"
)

var known = []string{
	nameCluster, nameClusterStatus, nameNamespace, nameBinding, nameBindingStatus, nameExecution, nameWorkStatus, nameUnifiedAuth,
	nameAgentCSRApproving, nameGracefulEviction, nameApplicationFailover, nameRemedy, nameWorkloadRebalancer, nameClusterProfile,
	nameFederatedHPA, nameCronHPA, nameHPAMarker, nameReplicasSyncer, nameQuotaSync, nameQuotaStatus,
	nameServiceExport, nameEndpointSlice, nameServiceImport, nameMultiClusterService, nameEndpointSliceCollect, nameEndpointSliceDispatch,
}

// perMember are the controllers that act in members. They are all that a shard runs.
var perMember = []string{nameClusterStatus, nameExecution, nameWorkStatus, nameServiceExport, nameEndpointSliceCollect}

var (
	hubNames   = names{known: known, optIn: []string{nameHPAMarker, nameReplicasSyncer}}
	agentNames = names{known: slices.Concat(perMember, []string{nameTunnel, nameCertRotation}), optIn: []string{nameCertRotation}}
)

const controllersUsage = "Controllers to run: 'name' turns one on, '-name' turns one off, and '*' turns on the rest of those that are on by default."

// names are the controllers of one command. Those in optIn run only when they are named.
type names struct {
	known, optIn []string
}

func (n names) String() string {
	all := slices.Clone(n.known)
	for i, name := range all {
		if slices.Contains(n.optIn, name) {
			all[i] += " (off by default)"
		}
	}
	return strings.Join(all, ", ")
}

// read calls choose, and prints a warning for each unknown name.
func (n names) read(command *cobra.Command, words []string) (sets.Set[string], error) {
	enabled, unknown, err := n.choose(words)
	for _, name := range unknown {
		command.PrintErrf("Warning: --controllers: there is no controller %q to turn off\n", name)
	}
	return enabled, err
}

// choose parses --controllers: `name` turns a controller on, `-name` turns it off, and `*` turns on all that are not named and
// not opt-in. The first mention of a name counts. Existing scripts turn off controllers that Skein does not have, so such names
// are returned in unknown and are not an error.
func (n names) choose(words []string) (enabled sets.Set[string], unknown []string, err error) {
	enabled, mentioned := sets.New[string](), sets.New[string]()
	all := false
	for _, word := range words {
		name, off := strings.CutPrefix(strings.TrimSpace(word), "-")
		switch {
		case name == "*" && !off:
			all = true
		case !slices.Contains(n.known, name) && off:
			unknown = append(unknown, name)
		case !slices.Contains(n.known, name):
			return nil, nil, fmt.Errorf("--controllers: there is no controller %q; the known ones are %s", name, strings.Join(n.known, ", "))
		case !off && !mentioned.Has(name):
			enabled.Insert(name)
		}
		mentioned.Insert(name)
	}
	if all {
		enabled = enabled.Union(sets.New(n.known...).Delete(n.optIn...).Difference(mentioned))
	}
	return enabled, unknown, nil
}
