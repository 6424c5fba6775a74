// Package drift lists the drift of a fleet, for `skein drift`. It only reads, with the user's own
// rights: the bindings, and for the values the Works of the copies that have drifted.
package drift

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/model/workmeta"
	"github.com/skein-dev/skein/internal/plan/drift"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/skein-dev/skein/pkg/apis/work/v1alpha2"
	"github.com/skein-dev/skein/pkg/generated/clientset/versioned"
)

// Report is what `skein drift` prints. Scripts read its JSON, so those names must not change.
type Report struct {
	Items []Item `json:"items"`
}

// Item is the latest drift of one copy.
type Item struct {
	Template policyv1alpha1.TemplateReference `json:"template"`
	Cluster  string                           `json:"cluster"`
	workv1alpha2.Drift
	// ValuesWithheld says that the user may not read the Work, which has the values.
	ValuesWithheld bool `json:"valuesWithheld,omitempty"`
}

func (i Item) key() template.Key {
	return template.NewKey(i.Template.APIVersion, i.Template.Kind, i.Template.Namespace, i.Template.Name)
}

// Read lists the drift in a namespace and a cluster. Empty stands for all.
func Read(ctx context.Context, client versioned.Interface, namespace, cluster string) (*Report, error) {
	if cluster != "" { // a misspelt name must not pass for a cluster without drift
		if _, err := client.ClusterV1alpha1().Clusters().Get(ctx, cluster, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("--cluster: the fleet has no cluster %q: see `kubectl get clusters`", cluster)
		}
	}
	bindings, err := listBindings(ctx, client, namespace)
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w: name a namespace of yours with --namespace", err)
	} else if err != nil {
		return nil, err
	}
	r := &Report{Items: []Item{}}
	for _, obj := range bindings {
		b := obj.(workv1alpha2.Binding)
		of := b.GetSpec().Resource
		for _, status := range b.GetStatus().AggregatedStatus {
			if status.Drift == nil || cluster != "" && status.ClusterName != cluster {
				continue
			}
			item := Item{
				Template: policyv1alpha1.TemplateReference{APIVersion: of.APIVersion, Kind: of.Kind, Namespace: of.Namespace, Name: of.Name},
				Cluster:  status.ClusterName, Drift: *status.Drift,
			}
			if err := item.addValues(ctx, client); err != nil {
				return nil, err
			}
			r.Items = append(r.Items, item)
		}
	}
	slices.SortFunc(r.Items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Template.Namespace, b.Template.Namespace), cmp.Compare(a.key().Title(), b.key().Title()), cmp.Compare(a.Cluster, b.Cluster))
	})
	return r, nil
}

func listBindings(ctx context.Context, client versioned.Interface, namespace string) ([]runtime.Object, error) {
	namespaced, err := client.WorkV1alpha2().ResourceBindings(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	bindings, err := meta.ExtractList(namespaced)
	if err != nil || namespace != metav1.NamespaceAll {
		return bindings, err
	}
	clusterScoped, err := client.WorkV1alpha2().ClusterResourceBindings().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	more, err := meta.ExtractList(clusterScoped)
	return append(bindings, more...), err
}

func (i *Item) addValues(ctx context.Context, client versioned.Interface) error {
	work, err := client.WorkV1alpha1().Works(clusterv1alpha1.ExecutionNamespace(i.Cluster)).Get(ctx, workmeta.WorkName(i.key()), metav1.GetOptions{})
	switch {
	case apierrors.IsForbidden(err):
		i.ValuesWithheld = true
	case apierrors.IsNotFound(err): // the copy has just been withdrawn
	case err != nil:
		return err
	case len(work.Status.ManifestStatuses) > 0 && work.Status.ManifestStatuses[0].Drift != nil:
		i.Drift = *work.Status.ManifestStatuses[0].Drift
	}
	return nil
}

// WriteTable prints a row for each field, for people.
func (r *Report) WriteTable(out io.Writer) error {
	if len(r.Items) == 0 {
		return nil
	}
	w := printers.GetNewTabWriter(out)
	fmt.Fprintln(w, "NAMESPACE\tTEMPLATE\tCLUSTER\tSTATE\tAGE\tMANAGER\tFIELD\tWANTED\tFOUND")
	for _, item := range r.Items {
		state := "Repaired"
		if drift.Lasts(&item.Drift) {
			state = drift.Reason
		}
		for _, f := range item.rows() {
			age := duration.HumanDuration(time.Since(cmp.Or(f.ChangedAt, &item.DetectedAt).Time))
			cells := []string{item.Template.Namespace, strings.ToLower(item.Template.Kind) + "/" + item.Template.Name, item.Cluster, state, age, f.Manager, f.Path, f.Wanted, f.Found}
			for i, cell := range cells { // members wrote some of this text
				cells[i] = printers.EscapeTerminal(cmp.Or(strings.Join(strings.Fields(cell), " "), "-"))
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	}
	return w.Flush()
}

func (i Item) rows() []workv1alpha2.DriftedField {
	rows := slices.Clone(i.Fields)
	for j := range rows {
		if i.ValuesWithheld {
			rows[j].Wanted, rows[j].Found = "(withheld)", "(withheld)"
		}
	}
	switch {
	case i.Deleted:
		return []workv1alpha2.DriftedField{{Path: "(deleted)"}}
	case i.OmittedFields > 0:
		return append(rows, workv1alpha2.DriftedField{Path: fmt.Sprintf("(%d more)", i.OmittedFields)})
	}
	return rows
}
