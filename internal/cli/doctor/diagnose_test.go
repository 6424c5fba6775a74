package doctor

import (
	"errors"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/cli/podcheck"
	"github.com/skein-dev/skein/internal/kube/servingcert"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/storage"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

func TestEachFaultIsFoundOnceAndHasACure(t *testing.T) {
	names, err1 := install.APIServiceNames()
	certificate, key, err2 := cert.GenerateSelfSignedCertKey(servingcert.Host, nil, nil) // for a year, with its authority
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	healthy := func(now time.Time) observations {
		o := observations{now: now}
		for _, name := range names {
			service := apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: apiregistrationv1.APIServiceSpec{CABundle: certificate}}
			service.Status.Conditions = []apiregistrationv1.APIServiceCondition{{Type: apiregistrationv1.Available, Status: apiregistrationv1.ConditionTrue}}
			o.services = append(o.services, service)
		}
		o.certificate.value = &corev1.Secret{Data: map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}}
		o.leases.value = &coordinationv1.LeaseList{Items: []coordinationv1.Lease{{
			ObjectMeta: metav1.ObjectMeta{Name: install.Controller},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("pod"), LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: now}},
		}}}
		o.clusters.value = &clusterv1alpha1.ClusterList{Items: []clusterv1alpha1.Cluster{{ObjectMeta: metav1.ObjectMeta{Name: "paris"}}}}
		o.clusters.value.Items[0].Status.Conditions = []metav1.Condition{{Type: clusterv1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
		o.usage.value, o.fleet.value = storeUsage{size: 10, used: 5, quota: 100}, &fleetv1alpha1.Fleet{}
		o.features.value.Pull = true
		return o
	}
	absent := apierrors.NewNotFound(corev1.Resource("secrets"), storage.KeySecret)
	forbidden := apierrors.NewForbidden(fleetv1alpha1.Resource("fleets"), fleetv1alpha1.DefaultFleet, errors.New("no right"))
	oneLeftOf := func(first int) backlogs {
		return backlogs{"paris": {first: first, left: map[types.UID]waitingWork{"1": {title: "Deployment shop/web"}}}}
	}
	const day = 24 * time.Hour
	for name, c := range map[string]struct {
		spoil      func(*observations)
		want, cure string
	}{
		"nothing":                    {func(*observations) {}, "", ""},
		"a missing APIService":       {func(o *observations) { o.services = o.services[1:] }, "trouble APIServices", "skein init"},
		"an unavailable one":         {func(o *observations) { o.services[1].Status.Conditions[0].Status = apiregistrationv1.ConditionFalse }, "trouble APIServices", "8443"},
		"a lost caBundle":            {func(o *observations) { o.services[2].Spec.CABundle = nil }, "trouble certificate", "logs"},
		"an overdue certificate":     {func(o *observations) { *o = healthy(o.now.Add(350 * day)) }, "warning certificate", "logs"},
		"an expired certificate":     {func(o *observations) { *o = healthy(o.now.Add(400 * day)) }, "trouble certificate", "logs"},
		"a dead server":              {func(o *observations) { o.serverVersion.err = errors.New("503") }, "trouble API server; warning changes, store, members", "logs deployment/skein-apiserver"},
		"another version":            {func(o *observations) { o.serverVersion.value = "v2" }, "warning API server", "upgrade"},
		"memory that is nearly full": {func(o *observations) { o.usage.value.memoryUsed, o.usage.value.memoryQuota = 80, 100 }, "warning store", "limits.memory"},
		"a stuck pod":                {func(o *observations) { o.controllerPods = errors.New("OOMKilled") }, "warning pods of skein-controller", "`skein init --set PATH=YAML`"},
		"no pod wanted":              {func(o *observations) { o.controllerPods = podcheck.ErrScaledToZero }, "warning pods of skein-controller", "puts the Deployment back"},
		"a lapsed Lease":             {func(o *observations) { o.now = o.now.Add(time.Minute) }, "trouble controller", "logs deployment/skein-controller"},
		"no Lease":                   {func(o *observations) { o.leases.value.Items = nil }, "trouble controller", "logs deployment/skein-controller"},
		"a store that fills":         {func(o *observations) { o.usage.value.used = 80 }, "warning store", "quota"},
		"a full store":               {func(o *observations) { o.usage.value.full = true }, "trouble store", "quota"},
		"a wrong key":                {func(o *observations) { o.keyCheck = errors.New("wrong: " + storage.DoNotRestart + "; delete it") }, "trouble encryption key", "; delete it"},
		"a server with no key check": {func(o *observations) { o.keyCheck = absent }, "", ""},
		"a dead server and no key": {func(o *observations) { o.serverVersion.err, o.keySecret = errors.New("503"), absent },
			"trouble API server; trouble encryption key; warning changes, store, members", "put the saved Secret back"},
		"a dead server with own keys": {func(o *observations) { o.serverVersion.err, o.ownKeys = errors.New("503"), true },
			"trouble API server; warning changes, store, members", "logs"},
		"a hold":                        {func(o *observations) { hold.Place(o.fleet.value, o.now) }, "warning restore", "skein restore review"},
		"a Push member that fails":      {func(o *observations) { o.clusters.value.Items[0].Status.Conditions[0].Status = metav1.ConditionFalse }, "trouble member paris", "skein join paris"},
		"an unanswered probe":           {func(o *observations) { o.probe.err = errUnanswered }, "trouble changes", "logs deployment/skein-controller"},
		"a refused probe":               {func(o *observations) { o.probe.err = errors.New("507") }, "trouble changes", "logs deployment/skein-apiserver"},
		"no right to probe":             {func(o *observations) { o.probe.err = forbidden }, "warning changes", "fleets/status"},
		"no right to list Works":        {func(o *observations) { o.backlogs.err = forbidden }, "warning Works", "administrator"},
		"a member that answers no Work": {func(o *observations) { o.backlogs.value = oneLeftOf(1) }, "trouble Works of paris", "logs deployment/skein-controller"},
		"one that answers some":         {func(o *observations) { o.backlogs.value = oneLeftOf(9) }, "warning Works of paris", "in a minute"},
		"an agent that answers none": {func(o *observations) {
			o.backlogs.value, o.clusters.value.Items[0].Spec.SyncMode = oneLeftOf(1), clusterv1alpha1.Pull
		}, "trouble Works of paris", "skein-agent"},
		"Pull off and unused": {func(o *observations) { o.features.value.Pull = false }, "", ""},
		"Pull off and needed": {func(o *observations) {
			o.features.value.Pull, o.clusters.value.Items[0].Spec.SyncMode = false, clusterv1alpha1.Pull
		}, "trouble Pull mode", "pull.enabled=true"},
		"a host kind off and needed": {func(o *observations) { o.hostKinds.value.missing = []string{"secrets"} }, "trouble host objects", "add secrets to hostObjects.kinds"},
		"a mistyped host kind":       {func(o *observations) { o.hostKinds.value.unserved = []string{"deployments"} }, "warning host objects", "deployments.apps"},
		"a silent agent": {func(o *observations) {
			o.clusters.value.Items[0].Spec.SyncMode, o.clusters.value.Items[0].Status.Conditions = clusterv1alpha1.Pull, nil
		}, "trouble member paris", "skein register"},
	} {
		o := healthy(time.Now())
		c.spoil(&o)
		var faults []string
		var cures string
		for _, finding := range o.diagnose() {
			if finding.Verdict != OK {
				faults, cures = append(faults, string(finding.Verdict)+" "+finding.Part), cures+finding.Cure
			}
		}
		if got := strings.Join(faults, "; "); got != c.want || !strings.Contains(cures, c.cure) {
			t.Errorf("%s: got %q with the cure %q, want %q and %q", name, got, cures, c.want, c.cure)
		}
	}
}
