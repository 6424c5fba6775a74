package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/template"
	"github.com/skein-dev/skein/internal/plan/render"
	appsv1alpha1 "github.com/skein-dev/skein/pkg/apis/apps/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// Notice describes an object that is not migrated, or only in part.
type Notice struct {
	Key          template.Key
	Reason, Cure string
}

// Selection is what a run has to copy.
type Selection struct {
	Members []Member
	// Objects are stripped, and marked as migrating.
	Objects []*unstructured.Unstructured
	// Present are the objects that the fleet already has, and that no run has recorded yet.
	Present []template.Key
	// Earlier counts the objects that an earlier run recorded. They are left alone, even if they have been deleted since.
	Earlier int
	Notices []Notice
}

func (c *Selection) notice(key template.Key, reason, cure string) {
	c.Notices = append(c.Notices, Notice{key, reason, cure})
}

// Select decides what to copy. It fails if one of the fleet's own objects would replace Karmada's copy in a member.
func Select(ctx context.Context, source *Source, fleet Inventory) (*Selection, error) {
	joined, err := fleet.clusters()
	if err != nil {
		return nil, err
	}
	selection, recorded := &Selection{}, fleet.recorded()
	var conflicts []string
	for _, key := range source.keys() {
		var conflict string
		switch obj := source.Inventory[key]; {
		case source.recreatedBySkein(obj) || !source.placed(key) && source.isSystemObject(obj):
		case recorded.Has(key):
			selection.Earlier++
		case obj.GetDeletionTimestamp() != nil:
			selection.notice(key, "Karmada is deleting it", "let Karmada finish, or delete its copies in the members by hand")
		case key.Group == appsv1alpha1.GroupName:
			if _, finished, _ := unstructured.NestedString(obj.Object, "status", "finishTime"); !finished {
				selection.notice(key, "it would move replicas", "apply it to the fleet after the cut-over")
			}
		case key.GroupKind() == clusterKind.GroupKind():
			conflict = selection.addMember(key, source.member(key.Name), joined)
		default:
			if conflict, err = selection.add(ctx, source, key, fleet[key]); err != nil {
				return nil, fmt.Errorf("%s: %w", key.Title(), err)
			}
		}
		if conflict != "" {
			conflicts = append(conflicts, key.Title()+": "+conflict)
		}
	}
	if len(conflicts) > 0 {
		return nil, errors.New("nothing was copied, because of what the fleet already has:\n  " + strings.Join(conflicts, "\n  "))
	}
	selection.noticeStrays(source)
	return selection, nil
}

// add selects one of Karmada's objects. own is the fleet's object of the same key, or nil. If the two conflict, add returns a
// description of the conflict.
func (c *Selection) add(ctx context.Context, source *Source, key template.Key, own *unstructured.Unstructured) (conflict string, err error) {
	obj, err := strip(ctx, source.Inventory[key])
	if err != nil {
		return "", err
	}
	if own != nil {
		return c.keep(ctx, source, obj, own)
	}
	marks := labels.Set{bindingmeta.MigratingAnnotation: "true"}
	if key.Group == policyv1alpha1.GroupName && key.Kind == "OverridePolicy" {
		marks[fleetv1alpha1.MayOverrideAnnotation] = render.MayOverrideAll() // the server decides, but a dry run may get no answer
	}
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), marks))
	c.Objects = append(c.Objects, obj)

	switch {
	case source.placed(key):
	case key.Group == rbacv1.GroupName && strings.HasSuffix(key.Kind, "Binding"):
		c.notice(key, "it is copied as a template, which grants nothing in the fleet", "bind skein-user, and skein-view, skein-edit or skein-admin, on the host")
	case isUserAdmissionRule(obj):
		c.notice(key, "it is copied as a template, which guards nothing in the fleet", "apply it to the host")
	}
	return "", nil
}

// keep leaves the fleet's own object in place of Karmada's.
func (c *Selection) keep(ctx context.Context, source *Source, obj, own *unstructured.Unstructured) (conflict string, err error) {
	key := template.KeyOf(obj)
	if bindingmeta.Migrating(own) { // an interrupted run made it
		c.Present = append(c.Present, key)
		return "", nil
	}
	fields, err := compare(ctx, obj, own)
	runsNothing := key.GroupKind() == template.NamespaceKind || key.GroupKind() == template.CRDKind
	switch {
	case source.copies[key] != nil && !runsNothing:
		return "its template would replace or move what Karmada runs: delete it from the fleet", err
	case source.copies[key] != nil && len(fields) > 0:
		return "it would replace Karmada's in the members: make the two alike (" + bindingmeta.Abridge(fields) + ")", err
	case len(fields) > 0:
		c.notice(key, "the fleet keeps its own ("+bindingmeta.Abridge(fields)+")", "to have Karmada's, delete the fleet's and run again")
	default:
		c.Present = append(c.Present, key)
	}
	return "", err
}

// noticeStrays lists what Karmada runs in members without a template.
func (c *Selection) noticeStrays(source *Source) {
	for _, key := range slices.SortedFunc(maps.Keys(source.copies), template.Key.Compare) {
		clusters := sets.List(sets.KeySet(source.copies[key]))
		if source.Inventory[key] == nil && !source.recreatedBySkein(source.copies[key][clusters[0]].manifest) {
			c.notice(key, "it has no template, only a Work for "+strings.Join(clusters, ", "), "it runs on unmanaged: take it in with `skein promote`")
		}
	}
}
