package member

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/skein-dev/skein/internal/kube/informer"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// Events notifies handlers of what happens in the members of a pool.
type Events struct {
	onCopy       informer.Handlers[func(string, informer.Change[*CachedCopy])]
	onRelist     informer.Handlers[func(string, schema.GroupKind)]
	onSlices     informer.Handlers[func(string, types.NamespacedName)]
	onApplied    informer.Handlers[func(*workv1alpha1.Work)]
	onPodTrouble informer.Handlers[func(string, string)]

	onAddress, onAPIs, onCapacity informer.Handlers[func(string)]
}

// OnCopy calls f for each change to one of Skein's objects in a member.
func (e *Events) OnCopy(f func(cluster string, change informer.Change[*CachedCopy])) {
	e.onCopy.Add(f)
}

// OnRelist calls f when Skein's objects of one kind have been listed again after an outage, in which the member may have lost
// writes.
func (e *Events) OnRelist(f func(cluster string, kind schema.GroupKind)) { e.onRelist.Add(f) }

// OnSlices calls f when the EndpointSlices of a Service that was passed to Slices have been listed, or have changed.
func (e *Events) OnSlices(f func(cluster string, service types.NamespacedName)) { e.onSlices.Add(f) }

// OnApplied calls f when a Work has been applied to its member. That may be a second before the Work's status shows it.
func (e *Events) OnApplied(f func(*workv1alpha1.Work)) { e.onApplied.Add(f) }

// OnAddress calls f when a cluster's credential has changed.
func (e *Events) OnAddress(f func(cluster string)) { e.onAddress.Add(f) }

// OnAPIs calls f when a new connection has discovered which APIs its member serves, and when those change.
func (e *Events) OnAPIs(f func(cluster string)) { e.onAPIs.Add(f) }

// OnCapacity calls f when a member's nodes, or the requests of its pods, have changed.
func (e *Events) OnCapacity(f func(cluster string)) { e.onCapacity.Add(f) }

// OnPodTrouble calls f when what TroubledPods returns for a namespace has changed.
func (e *Events) OnPodTrouble(f func(cluster, namespace string)) { e.onPodTrouble.Add(f) }

// Applied notifies the OnApplied handlers that a Work has been applied to its member.
func (e *Events) Applied(work *workv1alpha1.Work) {
	for handle := range e.onApplied.All {
		handle(work)
	}
}

// CredentialChanged announces that a cluster's credential has changed. The next Connect uses the new one.
func (e *Events) CredentialChanged(cluster string) { notify(&e.onAddress, cluster) }

func (e *Events) apisChanged(cluster string)     { notify(&e.onAPIs, cluster) }
func (e *Events) capacityChanged(cluster string) { notify(&e.onCapacity, cluster) }

func (e *Events) copyChanged(cluster string, change informer.Change[*CachedCopy]) {
	for handle := range e.onCopy.All {
		handle(cluster, change)
	}
}

func (e *Events) relisted(cluster string, kind schema.GroupKind) {
	for handle := range e.onRelist.All {
		handle(cluster, kind)
	}
}

func (e *Events) podTroubleChanged(cluster, namespace string) {
	for handle := range e.onPodTrouble.All {
		handle(cluster, namespace)
	}
}

func notify(handlers *informer.Handlers[func(string)], cluster string) {
	for handle := range handlers.All {
		handle(cluster)
	}
}
