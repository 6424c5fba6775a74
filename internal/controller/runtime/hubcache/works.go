package hubcache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/kube/jsoncodec"
	"github.com/skein-dev/skein/internal/model/workmeta"
	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
	skeinscheme "github.com/skein-dev/skein/pkg/generated/clientset/versioned/scheme"
	workclient "github.com/skein-dev/skein/pkg/generated/clientset/versioned/typed/work/v1alpha1"
)

// watchWorks gives the view the Works of a namespace, or of all. The witness may be nil.
func (v *View) watchWorks(hub *rest.Config, namespace string, witness informer.Witness) error {
	works, err := jsoncodec.Group(hub, skeinscheme.Scheme, workv1alpha1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	feed := informer.Reduced(informer.From(workclient.New(works).Works(namespace), &workv1alpha1.Work{}, metav1.ListOptions{}),
		func(work *workv1alpha1.Work) *workv1alpha1.Work {
			work.ManagedFields = nil
			workmeta.Intern(work)
			return work
		})
	v.Works = collect[*workv1alpha1.Work](v, workWriter{works}, informer.Checked(informer.Witnessed(feed, witness), v.RestoreHold.checkEra))
	v.RestoreHold.works = workclient.New(works)
	return nil
}
