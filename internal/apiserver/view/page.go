package view

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"sort"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// A place orders the objects of a list. In a search, several clusters may have an object of one name.
type place struct {
	Namespace, Name string
	UID             types.UID
}

func placeOf(obj runtime.Object) place {
	o := obj.(metav1.Object)
	return place{o.GetNamespace(), o.GetName(), o.GetUID()}
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.Namespace, other.Namespace), cmp.Compare(p.Name, other.Name), cmp.Compare(p.UID, other.UID))
}

// A token is what a list's continue field encodes. It refers to no state in the server, so any replica can go on from it.
type token struct {
	ResourceVersion string
	After           place
}

// paginate returns the page of the sorted objects that options ask for.
func paginate(objects []runtime.Object, version string, options *metainternalversion.ListOptions) ([]runtime.Object, metav1.ListMeta, error) {
	from := token{ResourceVersion: version}
	if options.Continue != "" {
		text, err := base64.RawURLEncoding.DecodeString(options.Continue)
		if from = (token{}); err != nil || json.Unmarshal(text, &from) != nil || from.ResourceVersion == "" {
			return nil, metav1.ListMeta{}, apierrors.NewResourceExpired("continue is not a token of this list: begin the list again")
		}
		objects = objects[sort.Search(len(objects), func(i int) bool { return placeOf(objects[i]).compare(from.After) > 0 }):]
	}
	page := metav1.ListMeta{ResourceVersion: from.ResourceVersion}
	if options.Limit > 0 && int64(len(objects)) > options.Limit {
		objects = objects[:options.Limit]
		text, _ := json.Marshal(token{from.ResourceVersion, placeOf(objects[len(objects)-1])}) // Strings always encode.
		page.Continue = base64.RawURLEncoding.EncodeToString(text)
	}
	return objects, page, nil
}
