package inspect

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/get"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
)

// clusterAnnotation is added to printed objects, and stored nowhere.
const clusterAnnotation = fleetv1alpha1.ClusterLabel

// An answer is an object, or a table of them, from one member.
type answer struct {
	cluster string
	mapping *meta.RESTMapping
	object  *unstructured.Unstructured
}

type getOptions struct {
	format                       *get.PrintFlags
	labelSelector, fieldSelector string
	allNamespaces                bool
}

func newGet(connect Connect) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get (TYPE [NAME... | -l SELECTOR] | TYPE/NAME...)",
		Short: "List objects in members, as one table",
		Long: `List objects in members, as one table with a CLUSTER column.

Members that fail or do not answer are named on standard error, and the exit code is then 1.`,
		Example: "  skein get pods --clusters member1,member2 -o wide",
		Args:    cobra.MinimumNArgs(1),
	}
	o := &getOptions{format: get.NewGetPrintFlags()}
	o.format.AddFlags(cmd)
	cmdutil.AddLabelSelectorFlagVar(cmd, &o.labelSelector)
	cmd.Flags().StringVar(&o.fieldSelector, "field-selector", "", "Fields to filter on, such as status.phase=Running.")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List objects of every namespace.")
	m := addMembers(cmd, connect, everyByDefault)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		printer, err := o.printer(o.format.Copy())
		if err != nil {
			return err
		}
		byMember := make([][]answer, len(m.names))
		failure := m.each(cmd, m.timeout(), func(i int, f cmdutil.Factory) (err error) {
			byMember[i], err = o.ask(m.names[i], f, args)
			return err
		})
		answers := slices.Concat(byMember...)
		switch {
		case o.wantsTable():
			var tables []*table
			if tables, err = merge(answers); err == nil && len(tables) == 0 && failure == nil {
				cmd.PrintErrln("No resources found")
			}
			err = errors.Join(err, o.printTables(cmd.OutOrStdout(), tables))
		case *o.format.OutputFormat == "name":
			err = printNames(cmd.OutOrStdout(), printer, answers)
		default:
			err = printer.PrintObj(list(answers), cmd.OutOrStdout())
		}
		return errors.Join(err, failure)
	}
	return cmd
}

func (o *getOptions) wantsTable() bool {
	output := *o.format.OutputFormat
	return output == "wide" || output == "" && *o.format.TemplateFlags.TemplateArgument == ""
}

func (o *getOptions) sortBy() string { return *o.format.HumanReadableFlags.SortBy }

func (o *getOptions) printer(format get.PrintFlags) (printers.ResourcePrinter, error) {
	printer, err := format.ToPrinter()
	if err != nil || o.sortBy() == "" {
		return printer, err
	}
	return &get.SortingPrinter{Delegate: printer, SortField: o.sortBy(), Decoder: unstructured.UnstructuredJSONScheme}, nil
}

// ask returns the objects that a member has. It may return some objects together with an error about others.
func (o *getOptions) ask(cluster string, f cmdutil.Factory, args []string) ([]answer, error) {
	namespace, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	infos, err := f.NewBuilder().Unstructured().
		NamespaceParam(namespace).DefaultNamespace().AllNamespaces(o.allNamespaces).
		LabelSelectorParam(o.labelSelector).FieldSelectorParam(o.fieldSelector).
		RequestChunksOf(cmdutil.DefaultChunkSize).ResourceTypeOrNameArgs(true, args...).
		ContinueOnError().Latest().Flatten().TransformRequests(o.negotiate).
		Do().Infos()
	var answers []answer
	for _, info := range infos {
		if object, ok := info.Object.(*unstructured.Unstructured); ok {
			answers = append(answers, answer{cluster, info.Mapping, object})
		}
	}
	return answers, err
}

func (o *getOptions) negotiate(request *rest.Request) {
	if !o.wantsTable() {
		return
	}
	request.SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io,application/json")
	if o.sortBy() != "" {
		request.Param("includeObject", "Object")
	}
}

func (o *getOptions) printTables(out io.Writer, tables []*table) error {
	for i, t := range tables {
		format := o.format.Copy()
		// Copy is shallow here: the copy would share these flags with the original.
		format.HumanReadableFlags = new(*format.HumanReadableFlags)
		format.SetKind(t.mapping.GroupVersionKind.GroupKind())
		format.HumanReadableFlags.WithNamespace = o.allNamespaces && t.mapping.Scope.Name() == meta.RESTScopeNameNamespace
		if len(tables) > 1 {
			format.HumanReadableFlags.ShowKind = new(true)
		}
		printer, err := o.printer(format)
		if err != nil {
			return err
		}
		if i > 0 && !*format.NoHeaders {
			_, _ = fmt.Fprintln(out) // a broken output fails the next line too
		}
		if err := printer.PrintObj(&t.Table, out); err != nil {
			return err
		}
	}
	return nil
}

func printNames(out io.Writer, printer printers.ResourcePrinter, answers []answer) error {
	for _, a := range answers {
		_, _ = fmt.Fprint(out, a.cluster, " ") // a broken output fails the next line too
		if err := printer.PrintObj(a.object, out); err != nil {
			return err
		}
	}
	return nil
}

// list returns the objects as one List, each annotated with its member.
func list(answers []answer) *unstructured.UnstructuredList {
	all := &unstructured.UnstructuredList{}
	all.SetAPIVersion("v1")
	all.SetKind("List")
	for _, a := range answers {
		a.object.SetAnnotations(labels.Merge(a.object.GetAnnotations(), labels.Set{clusterAnnotation: a.cluster}))
		all.Items = append(all.Items, *a.object)
	}
	return all
}
