package nodes

import (
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"sigs.k8s.io/yaml"
)

func podOf(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestAPodGoesWhereItFits(t *testing.T) {
	const (
		tenCPUs = "containers: [{resources: {requests: {cpu: 10}}}]"
		none    = "0/2 nodes are available: "
	)
	occupy := func(count int, spec string) func(*nodeCapacity) {
		return func(r *nodeCapacity) {
			for range count {
				r.take(podOf(t, spec))
			}
		}
	}
	taint := func(effect corev1.TaintEffect) func(*nodeCapacity) {
		return func(r *nodeCapacity) { r.node.Spec.Taints = []corev1.Taint{{Key: "gpu", Value: "yes", Effect: effect}} }
	}
	cordon := func(r *nodeCapacity) { r.node.Spec.Unschedulable = true }
	empty := func(*nodeCapacity) {}
	for name, c := range map[string]struct {
		a, b      func(*nodeCapacity)
		pod, want string
	}{
		"the emptier node":       {occupy(1, ""), empty, "", "b"},
		"the one with the CPU":   {occupy(1, tenCPUs), occupy(5, ""), tenCPUs, "b"},
		"not across two nodes":   {occupy(1, tenCPUs), occupy(1, tenCPUs), tenCPUs, none + "2 Insufficient cpu."},
		"the last slot":          {occupy(110, ""), occupy(109, ""), "", "b"},
		"no slot":                {occupy(110, ""), occupy(110, ""), "", none + "2 Insufficient pods."},
		"a large init container": {empty, empty, "initContainers: [{resources: {requests: {memory: 65Gi}}}]", none + "2 Insufficient memory."},
		"an absent resource":     {empty, empty, "containers: [{resources: {requests: {example.com/gpu: 1}}}]", none + "2 Insufficient example.com/gpu."},
		"a node selector":        {empty, empty, "nodeSelector: {kubernetes.io/hostname: b}", "b"},
		"a DaemonSet's affinity": {empty, empty, `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
			{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [b]}]}]}}}`, "b"},
		"a tolerated taint": {taint(corev1.TaintEffectNoSchedule), empty, "tolerations: [{operator: Exists}]", "a"},
		"a mere preference": {taint(corev1.TaintEffectPreferNoSchedule), cordon, "", "a"},
		"a taint and a cordon": {taint(corev1.TaintEffectNoExecute), cordon, "",
			none + "1 node(s) had untolerated taint {gpu: yes}, 1 node(s) had untolerated taint {node.kubernetes.io/unschedulable: }."},
	} {
		t.Run(name, func(t *testing.T) {
			var capacities []*nodeCapacity
			for _, name := range []string{"a", "b"} {
				node := newNode(name, 0, "")
				capacities = append(capacities, &nodeCapacity{node: node, free: node.Status.Allocatable})
			}
			c.a(capacities[0])
			c.b(capacities[1])
			chosen, got := choose(podOf(t, c.pod), capacities)
			if chosen != nil {
				got = chosen.node.Name
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAPodSettlesByItsImageAndRestartPolicy(t *testing.T) {
	for spec, want := range map[string]struct {
		phase corev1.PodPhase
		ready corev1.ConditionStatus
	}{
		"containers: [{image: app}]":                                {corev1.PodRunning, corev1.ConditionTrue},
		"containers: [{image: app}], initContainers: [{image: a}]":  {corev1.PodRunning, corev1.ConditionTrue},
		"containers: [{image: app}, {image: 'app:broken'}]":         {corev1.PodRunning, corev1.ConditionFalse},
		"containers: [{image: app}], restartPolicy: OnFailure":      {corev1.PodSucceeded, corev1.ConditionFalse},
		"containers: [{image: 'app:broken'}], restartPolicy: Never": {corev1.PodRunning, corev1.ConditionFalse},
	} {
		pod := podOf(t, spec)
		start(pod, metav1.Unix(1, 0))
		var ready corev1.ConditionStatus
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodReady {
				ready = c.Status
			}
		}
		if pod.Status.Phase != want.phase || ready != want.ready {
			t.Errorf("%s: phase %s, ready %s", spec, pod.Status.Phase, ready)
		}
		later := pod.DeepCopy()
		start(later, metav1.Unix(2, 0))
		if !finished(pod) && !equality.Semantic.DeepEqual(pod, later) {
			t.Errorf("%s: a second look changes the status to %+v", spec, later.Status)
		}
	}
}

func TestAddressesWrapAroundAndSkipThoseInUse(t *testing.T) {
	core := informers.NewSharedInformerFactory(nil, 0).Core().V1()
	k, err := newKubelet(nil, core.Pods(), core.Nodes().Lister(), netip.MustParsePrefix("10.0.0.0/30"))
	if err != nil {
		t.Fatal(err)
	}
	defer k.queue.ShutDown()
	if err := k.pods.Add(&corev1.Pod{Status: corev1.PodStatus{PodIP: "10.0.0.2"}}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"10.0.0.1", "10.0.0.3", "10.0.0.1"} {
		pod := &corev1.Pod{}
		if err := k.connect(pod, &corev1.Node{}); err != nil || pod.Status.PodIP != want {
			t.Errorf("got %q and %v, want %s", pod.Status.PodIP, err, want)
		}
	}
}
