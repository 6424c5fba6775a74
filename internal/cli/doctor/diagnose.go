package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/kube/servingcert"
	"github.com/skein-dev/skein/internal/model/clustermeta"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// A Verdict is how a part is doing.
type Verdict string

// A Warning is something to look at, and Trouble something that does not work.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Trouble Verdict = "trouble"
)

// A Finding is the state of one part. Unless it is OK, it has a cure.
type Finding struct {
	Verdict            Verdict
	Part, Detail, Cure string
}

// overdue is the remaining lifetime below which a certificate should already have been renewed.
const overdue = 30 * 24 * time.Hour

func (o observations) diagnose() []Finding {
	findings := []Finding{o.apiServices(), o.servingCertificate(), o.server(), o.encryptionKey()}
	findings = append(findings, pods(install.Server, o.serverPods), pods(install.Controller, o.controllerPods))
	findings = append(findings, o.controllers()...)
	if o.serverVersion.err != nil {
		return append(findings, Finding{Warning, "changes, store, members", "not checked; members keep running what they have", "mend the API server first"})
	}
	return slices.Concat(findings, []Finding{o.flow(), o.store(), o.pullMode(), o.hostObjects()}, o.restoreHold(), o.members(), o.deliveries())
}

const agentLogs = "the log of the pod that `kubectl get pods -A -l app.kubernetes.io/name=skein-agent` shows"

func logsOf(deployment string) string {
	return fmt.Sprintf("`kubectl -n %s logs deployment/%s`", namespace, deployment)
}

func unread(part string, err error) Finding {
	return Finding{Trouble, part, "cannot be read: " + err.Error(), "use an administrator's kubeconfig, or try again"}
}

func (o observations) apiServices() Finding {
	const part = "APIServices"
	wanted, err := install.APIServiceNames()
	if err != nil {
		return unread(part, err)
	}
	for _, name := range wanted {
		if !slices.ContainsFunc(o.services, func(s apiregistrationv1.APIService) bool { return s.Name == name }) {
			return Finding{Trouble, part, name + " is missing", "run `skein init`, or `helm upgrade`"}
		}
	}
	if err := install.CheckAvailable(o.services); err != nil {
		return Finding{Trouble, part, err.Error(), "if the pods of " + install.Server + " are ready, let the host's API server reach their port 8443; " +
			"until then the host deletes no namespace"}
	}
	return Finding{OK, part, fmt.Sprintf("all %d are available", len(o.services)), ""}
}

func (o observations) servingCertificate() Finding {
	const part = "certificate"
	renews := "the API server renews it while it runs, so see " + logsOf(install.Server)
	if apierrors.IsNotFound(o.certificate.err) {
		return Finding{Warning, part, "there is no Secret " + servingcert.SecretName, "start the API server, which makes it unless it has --tls-cert-file"}
	} else if o.certificate.err != nil {
		return unread(part, o.certificate.err)
	}
	var expires time.Time
	for _, service := range o.services {
		var err error
		if expires, err = servingcert.Verify(o.certificate.value, service.Spec.CABundle, o.now); err != nil {
			return Finding{Trouble, part, fmt.Sprintf("APIService %s does not accept it: %v", service.Name, err), renews}
		}
	}
	detail := "valid until " + expires.Format(time.DateOnly)
	if expires.Sub(o.now) < overdue {
		return Finding{Warning, part, detail + ", and overdue for renewal", renews}
	}
	return Finding{OK, part, detail, ""}
}

func (o observations) server() Finding {
	const part = "API server"
	switch found := o.serverVersion; {
	case found.err != nil:
		return Finding{Trouble, part, "does not answer through the host", "see " + logsOf(install.Server)}
	case found.value != o.clientVersion:
		return Finding{Warning, part, fmt.Sprintf("is %s, and this program %s", found.value, o.clientVersion), "use the server's version of skein, or upgrade the server"}
	default:
		return Finding{OK, part, "answers, and is " + found.value, ""}
	}
}

// pods gives a warning at worst. If too few pods run, the checks of the server and the controller report the trouble.
func pods(deployment string, why error) Finding {
	part := "pods of " + deployment
	switch {
	case why == nil:
		return Finding{OK, part, "ready", ""}
	case errors.Is(why, podcheck.ErrScaledToZero) || apierrors.IsNotFound(why):
		return Finding{Warning, part, why.Error(), "`skein init`, or `helm upgrade`, puts the Deployment back as it was installed"}
	}
	// The recorded values may be the cause, so installing them again is no cure.
	return Finding{Warning, part, why.Error(), fmt.Sprintf("see `kubectl -n %s describe deployments,pods,pvc`; if the image, a flag or a memory limit is at fault, "+
		"give a good one with `skein init --image IMAGE` or `skein init --set PATH=YAML`, or with `helm upgrade`", namespace)}
}

func (o observations) controllers() []Finding {
	if o.leases.err != nil {
		return []Finding{unread("controller", o.leases.err)}
	}
	var findings []Finding
	if !slices.ContainsFunc(o.leases.value.Items, func(l coordinationv1.Lease) bool { return l.Name == install.Controller }) {
		findings = append(findings, Finding{Trouble, "controller", "none has ever held the Lease", "see " + logsOf(install.Controller)})
	}
	for _, lease := range o.leases.value.Items {
		suffix, ours := strings.CutPrefix(lease.Name, install.Controller)
		if !ours {
			continue
		}
		holder, term := ptr.Deref(lease.Spec.HolderIdentity, ""), time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second
		finding := Finding{OK, "controller" + suffix, holder + " holds the Lease", ""}
		if holder == "" || lease.Spec.RenewTime == nil || o.now.Sub(lease.Spec.RenewTime.Time) > term {
			finding.Verdict, finding.Detail, finding.Cure = Trouble, "nobody holds the Lease "+lease.Name+", so changes do not reach members", "see "+logsOf(install.Controller)
			if suffix != "" {
				finding.Cure = "start that shard's controller, or wait for the fleet's leader to take its members over"
			}
		}
		findings = append(findings, finding)
	}
	return findings
}

func (o observations) members() []Finding {
	if o.clusters.err != nil {
		return []Finding{unread("members", o.clusters.err)}
	}
	if len(o.clusters.value.Items) == 0 {
		return []Finding{{Warning, "members", "there are none", "run `skein join NAME --cluster-kubeconfig FILE`"}}
	}
	var findings []Finding
	for _, cluster := range o.clusters.value.Items {
		findings = append(findings, member(&cluster))
	}
	return findings
}

func member(cluster *clusterv1alpha1.Cluster) Finding {
	part := "member " + cluster.Name
	cure := fmt.Sprintf("check that the host's pods can reach %s; `skein join %s --cluster-kubeconfig FILE` renews the address and the credential", cluster.Spec.APIEndpoint, cluster.Name)
	if cluster.Spec.SyncMode == clusterv1alpha1.Pull {
		cure = "in the member, see " + agentLogs + "; `skein register` renews the agent's credential"
	}
	ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionReady)
	apis := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ConditionCompleteAPIEnablements)
	switch {
	case clustermeta.WhyNotClearing(cluster) != "":
		return Finding{Warning, part, "waits to leave the fleet", clustermeta.WhyNotClearing(cluster)}
	case cluster.DeletionTimestamp != nil:
		return Finding{Warning, part, "is leaving the fleet", fmt.Sprintf("run `skein unjoin %s` to see it through", cluster.Name)}
	case ready == nil:
		return Finding{Trouble, part, "has never been heard from", cure}
	case ready.Status != metav1.ConditionTrue:
		return Finding{Trouble, part, "is not ready: " + ready.Message, cure}
	case clustermeta.LostData(cluster) != "":
		return Finding{Warning, part, "was rebuilt, and has lost data", clustermeta.LostData(cluster)}
	case apis != nil && apis.Status != metav1.ConditionTrue:
		return Finding{Warning, part, "some of its APIs do not answer", "in the member, see `kubectl get apiservices`"}
	}
	return Finding{OK, part, fmt.Sprintf("ready, %s, Kubernetes %s", cluster.Spec.SyncMode, cluster.Status.KubernetesVersion), ""}
}
