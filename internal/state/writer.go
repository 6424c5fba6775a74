package state

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	workv1alpha1 "github.com/skein-dev/skein/pkg/apis/work/v1alpha1"
)

// writer is a Collection's way to its server.
type writer interface {
	create(context.Context, client.Object) error
	update(context.Context, client.Object) error
	updateStatus(context.Context, client.Object) error
	delete(context.Context, client.Object) error
}

// anyKind writes whatever its client's scheme has.
type anyKind struct{ client.Client }

func (c anyKind) create(ctx context.Context, obj client.Object) error { return c.Create(ctx, obj) }
func (c anyKind) update(ctx context.Context, obj client.Object) error { return c.Update(ctx, obj) }

func (c anyKind) updateStatus(ctx context.Context, obj client.Object) error {
	return c.Status().Update(ctx, obj)
}

func (c anyKind) delete(ctx context.Context, obj client.Object) error {
	return c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
}

// onlyMetadata asks the server to answer with an object's metadata in place of the object.
const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// receipts writes Works, and reads back only their metadata. They are most of the hub's writes, and a
// whole answer would have both ends work through a manifest that the writer has already.
type receipts struct{ works rest.Interface }

func (r receipts) create(ctx context.Context, work client.Object) error {
	return r.send(ctx, r.request(http.MethodPost, work), work)
}

func (r receipts) update(ctx context.Context, work client.Object) error {
	return r.send(ctx, r.request(http.MethodPut, work).Name(work.GetName()), work)
}

func (r receipts) updateStatus(ctx context.Context, work client.Object) error {
	return r.send(ctx, r.request(http.MethodPut, work).Name(work.GetName()).SubResource("status"), work)
}

func (r receipts) delete(ctx context.Context, work client.Object) error {
	options := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(work.GetUID()))}
	return r.request(http.MethodDelete, work).Name(work.GetName()).Body(options).Do(ctx).Error()
}

func (r receipts) request(method string, work client.Object) *rest.Request {
	return r.works.Verb(method).Namespace(work.GetNamespace()).Resource("works").SetHeader("Accept", onlyMetadata)
}

func (receipts) send(ctx context.Context, request *rest.Request, work client.Object) error {
	result := request.Body(work).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	var receipt metav1.PartialObjectMetadata
	if err := json.Unmarshal(body, &receipt); err != nil {
		return err
	}
	work.(*workv1alpha1.Work).ObjectMeta = receipt.ObjectMeta
	return nil
}
