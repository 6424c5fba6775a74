// Package leftovers lists what stays in members without being placed there, and asks for one such object to be deleted.
// It reads Works, and writes only that request. It never touches a member.
package leftovers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/skein-dev/skein/internal/cli/review"
	"github.com/skein-dev/skein/internal/model/hold"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/strayreport"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

const pollInterval = 250 * time.Millisecond

// State says what sort of leftover an object is.
type State string

const (
	// Retained is a copy that has a Work, in a cluster where its template is no longer placed.
	Retained State = "Retained"
	// Stray is an object that has the fleet's mark and no Work.
	Stray State = "Stray"
	// LeftBehind is a volume claim that has outlasted the copy of its StatefulSet.
	LeftBehind State = "LeftBehind"
)

// Leftover is one object in a member. Scripts read its JSON, so those names must not change.
type Leftover struct {
	Cluster   string `json:"cluster"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	State     State  `json:"state"`
	Why       string `json:"why"`

	// work is set for a retained copy, and stray for any other.
	work  *workv1alpha1.Work
	stray strayreport.Copy
}

// Key names the object.
func (l Leftover) Key() template.Key {
	return template.Key{Group: l.Group, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}
}

// List is what `skein leftovers` prints.
type List struct {
	Items []Leftover `json:"items"`
}

// Read lists the leftovers of one cluster or, given "", of all.
func Read(ctx context.Context, hub versioned.Interface, cluster string) (*List, error) {
	namespace := metav1.NamespaceAll
	if cluster != "" {
		if _, err := hub.ClusterV1alpha1().Clusters().Get(ctx, cluster, metav1.GetOptions{}); err != nil {
			return nil, fmt.Errorf("%w: see `kubectl get clusters`", err)
		}
		namespace = clusterv1alpha1.ExecutionNamespace(cluster)
	}
	byCluster := map[string][]*workv1alpha1.Work{}
	err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return hub.WorkV1alpha1().Works(namespace).List(ctx, options)
	}).EachListItem(ctx, metav1.ListOptions{}, func(obj runtime.Object) error {
		work := obj.(*workv1alpha1.Work)
		byCluster[workmeta.ClusterOf(work)] = append(byCluster[workmeta.ClusterOf(work)], work)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading Works (`skein status` shows retained copies without them): %w", err)
	}
	list := &List{Items: []Leftover{}}
	for name, works := range byCluster {
		list.Items = append(list.Items, among(name, works)...)
	}
	slices.SortFunc(list.Items, func(a, b Leftover) int { return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), a.Key().Compare(b.Key())) })
	return list, nil
}

// among returns the leftovers that one cluster's Works show.
func among(cluster string, works []*workv1alpha1.Work) (found []Leftover) {
	for _, work := range works {
		origin, templated := workmeta.OriginOf(work)
		if why, key := workmeta.Retained(work), origin.Key; templated && why != "" {
			found = append(found, Leftover{
				Cluster: cluster, Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, State: Retained, Why: why, work: work,
			})
		}
	}
	for _, stray := range strayreport.StraysOf(works) {
		state, why := Stray, "it has the fleet's mark and no Work"
		if stray.LeftBy != "" {
			state, why = LeftBehind, "it has data of the StatefulSet "+stray.LeftBy+", which is no longer there"
		}
		found = append(found, Leftover{
			Cluster: cluster, Group: stray.Group, Kind: stray.Kind, Namespace: stray.Namespace, Name: stray.Name, State: state, Why: why, stray: stray,
		})
	}
	return found
}

// WriteTable prints the list for people.
func (l *List) WriteTable(out io.Writer) error {
	if len(l.Items) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "CLUSTER\tKIND\tNAMESPACE\tNAME\tSTATE\tWHY")
	for _, item := range l.Items {
		cells := []string{item.Cluster, item.Key().GroupKind().String(), item.Namespace, item.Name, string(item.State), item.Why}
		for i, cell := range cells { // Members wrote some of this text.
			cells[i] = printers.EscapeTerminal(strings.Join(strings.Fields(cell), " "))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// Delete asks for a leftover to be deleted, and waits until the member has done so or ctx ends.
func Delete(ctx context.Context, hub versioned.Interface, l Leftover) error {
	works := hub.WorkV1alpha1().Works(clusterv1alpha1.ExecutionNamespace(l.Cluster))
	var err error
	name := strayreport.ReportName
	if l.work == nil {
		err = review.DeleteStray(ctx, hub, l.Cluster, l.stray)
	} else {
		name = l.work.Name
		err = discard(ctx, hub, l)
	}
	if err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		work, err := works.Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil:
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		case l.work == nil:
			return !slices.Contains(strayreport.Copies(work), l.stray), nil
		case work.UID == l.work.UID && workmeta.Active(work):
			return false, placedAgain(l)
		}
		return work.UID != l.work.UID, nil
	})
	if ctx.Err() != nil {
		return fmt.Errorf("%s has not deleted %s yet, and the request stands: check that the cluster is ready, and that nothing there uses the object", l.Cluster, l.Key().Title())
	}
	return err
}

// discard annotates a retained copy's Work to request the copy's deletion.
func discard(ctx context.Context, hub versioned.Interface, l Leftover) error {
	fleet, err := hub.FleetV1alpha1().Fleets().Get(ctx, fleetv1alpha1.DefaultFleet, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if hold.Since(fleet) != "" {
		return errors.New("the fleet is on hold, and deletes no copy: run `skein restore review` first")
	}
	works := hub.WorkV1alpha1().Works(l.work.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		work, err := works.Get(ctx, l.work.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if work.UID != l.work.UID || workmeta.Active(work) {
			return placedAgain(l)
		}
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, workmeta.DiscardAnnotation, "true")
		_, err = works.Update(ctx, work, metav1.UpdateOptions{})
		return err
	})
}

func placedAgain(l Leftover) error {
	return fmt.Errorf("%s has been placed in %s again, and stays", l.Key().Title(), l.Cluster)
}
