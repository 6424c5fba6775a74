package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	apistorage "k8s.io/apiserver/pkg/storage"
)

// Stored is the storage of a resource's stored objects.
type Stored interface {
	rest.Lister
	rest.Watcher
}

// A Sight is what a look at a source gives.
type Sight struct {
	*Cache
	// Unread names the sources whose views the cache lacks, such as a member that has been down since the server's start.
	Unread []string
}

// A Reader lists and watches one resource's views, merged with its stored objects.
//
// Each object has its own resourceVersion, which for a view may be a member's. So only that of a list or of a bookmark says where a
// watch can resume, and every batch of events is followed by a bookmark.
type Reader struct {
	rest.TableConvertor
	// Stored is nil for a resource that has only views.
	Stored Stored
	// Look returns a cache that has a namespace's views, or given "" all of them, and keeps it current until ctx ends.
	Look func(ctx context.Context, namespace string) (Sight, error)
	// Predicate compiles a request's selectors.
	Predicate           func(labels.Selector, fields.Selector) apistorage.SelectionPredicate
	NewObject, NewItems func() runtime.Object
}

// A position is a resourceVersion of a Reader's own: the store's, the digest of the views, and the sources that they came from.
type position struct {
	stored  uint64
	views   Digest
	sources sourceSet
}

const positionForm = "%d-%x-%x"

func (p position) String() string { return fmt.Sprintf(positionForm, p.stored, p.views, p.sources) }

func parsePosition(version string) (p position, ok bool) {
	var sources []byte
	_, err := fmt.Sscanf(version, positionForm, &p.stored, &p.views, &sources)
	return p, copy(p.sources[:], sources) == len(p.sources) && err == nil
}

// NewList returns an empty list.
func (r Reader) NewList() runtime.Object { return r.NewItems() }

// List returns the present state, whichever resourceVersion is asked for. Later pages come from later states, and all have the first
// page's resourceVersion, so a watch from that one repeats what they already show, and misses nothing.
func (r Reader) List(ctx context.Context, options *metainternalversion.ListOptions) (runtime.Object, error) {
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		return nil, apierrors.NewResourceExpired("only the present state of this resource is kept: list it without a resourceVersion")
	}
	objects, cursor, stored, err := r.read(ctx, options)
	if err != nil {
		return nil, err
	}
	objects, page, err := paginate(objects, position{stored, cursor.Digest, cursor.sources}.String(), options)
	if err != nil {
		return nil, err
	}
	list := r.NewList()
	metadata := list.(metav1.ListInterface)
	metadata.SetResourceVersion(page.ResourceVersion)
	metadata.SetContinue(page.Continue)
	return list, meta.SetList(list, objects)
}

// read returns all that a request selects, in order.
func (r Reader) read(ctx context.Context, options *metainternalversion.ListOptions) (_ []runtime.Object, _ *Cursor, stored uint64, _ error) {
	cache, filter, err := r.look(ctx, options)
	if err != nil {
		return nil, nil, 0, err
	}
	objects, cursor := cache.List(filter)
	if r.Stored != nil {
		list, err := r.Stored.List(ctx, &metainternalversion.ListOptions{LabelSelector: options.LabelSelector, FieldSelector: options.FieldSelector})
		if err != nil {
			return nil, nil, 0, err
		}
		templates, err1 := meta.ExtractList(list)
		revision, err2 := strconv.ParseUint(list.(metav1.ListInterface).GetResourceVersion(), 10, 64)
		if err := errors.Join(err1, err2); err != nil {
			return nil, nil, 0, err
		}
		objects, stored = append(templates, objects...), revision
	}
	slices.SortStableFunc(objects, func(a, b runtime.Object) int { return placeOf(a).compare(placeOf(b)) })
	return objects, cursor, stored, nil
}

func (r Reader) look(ctx context.Context, options *metainternalversion.ListOptions) (*Cache, Filter, error) {
	predicate := r.Predicate(Selectors(options))
	filter := Filter{Namespace: request.NamespaceValue(ctx), Matches: func(obj runtime.Object) bool {
		matches, _ := predicate.Matches(obj) // It fails only for an object of another type.
		return matches
	}}
	sight, err := r.Look(ctx, filter.Namespace)
	// A client that has seen what this cache has not would take what is missing as deleted. Refused, it keeps what it has and asks again.
	at, resumes := parsePosition(options.ResourceVersion)
	if i := slices.IndexFunc(sight.Unread, at.sources.mayHave); resumes && i >= 0 && sight.Resume(filter, at.views) == nil {
		return nil, filter, apierrors.NewTooManyRequests(fmt.Sprintf(
			"the server has yet to read cluster %s, whose objects would seem deleted: to go on without them, list with no resourceVersion", sight.Unread[i]), 1)
	}
	return sight.Cache, filter, err
}

// Selectors returns a request's selectors, neither of which is nil.
func Selectors(options *metainternalversion.ListOptions) (labels.Selector, fields.Selector) {
	byLabel, byField := options.LabelSelector, options.FieldSelector
	if byLabel == nil {
		byLabel = labels.Everything()
	}
	if byField == nil {
		byField = fields.Everything()
	}
	return byLabel, byField
}
