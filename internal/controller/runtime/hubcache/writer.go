package hubcache

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// writer sends a Collection's writes to its server.
type writer interface {
	create(context.Context, client.Object) error
	update(context.Context, client.Object) error
	updateStatus(context.Context, client.Object) error
	delete(context.Context, client.Object, metav1.Preconditions) error
}

// anyKind writes any kind that is in its client's scheme.
type anyKind struct{ client.Client }

func (c anyKind) create(ctx context.Context, obj client.Object) error { return c.Create(ctx, obj) }
func (c anyKind) update(ctx context.Context, obj client.Object) error { return c.Update(ctx, obj) }

func (c anyKind) updateStatus(ctx context.Context, obj client.Object) error {
	return c.Status().Update(ctx, obj)
}

func (c anyKind) delete(ctx context.Context, obj client.Object, only metav1.Preconditions) error {
	return c.Delete(ctx, obj, client.Preconditions(only))
}

// onlyMetadata asks the server to answer with an object's metadata in place of the object.
const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// workWriter writes Works, and reads back only their metadata. Works are most of the hub's writes, and a full response would make
// both ends encode and decode a manifest that the writer already has.
type workWriter struct{ works rest.Interface }

func (r workWriter) create(ctx context.Context, work client.Object) error {
	return r.send(ctx, r.request(http.MethodPost, work), work)
}

func (r workWriter) update(ctx context.Context, work client.Object) error {
	return r.send(ctx, r.request(http.MethodPut, work).Name(work.GetName()), work)
}

func (r workWriter) updateStatus(ctx context.Context, work client.Object) error {
	return r.send(ctx, r.request(http.MethodPut, work).Name(work.GetName()).SubResource("status"), work)
}

func (r workWriter) delete(ctx context.Context, work client.Object, only metav1.Preconditions) error {
	options := &metav1.DeleteOptions{Preconditions: &only}
	return r.request(http.MethodDelete, work).Name(work.GetName()).Body(options).Do(ctx).Error()
}

func (r workWriter) request(method string, work client.Object) *rest.Request {
	return r.works.Verb(method).Namespace(work.GetNamespace()).Resource("works").SetHeader("Accept", onlyMetadata)
}

func (workWriter) send(ctx context.Context, request *rest.Request, work client.Object) error {
	result := request.Body(work).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	var stored metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &stored); err != nil {
		return err
	}
	work.(*workv1alpha1.Work).ObjectMeta = stored.ObjectMeta
	return nil
}
