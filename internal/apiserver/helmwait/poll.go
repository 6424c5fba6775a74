package helmwait

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein-dev/skein/internal/model/bindingmeta"
	"github.com/skein-dev/skein/internal/model/helm"
)

// readyFields has, by resource, the field without which Helm's poll does not find an object ready.
var readyFields = map[string][]string{
	"pods":                   {"status", "conditions"},
	"persistentvolumeclaims": {"status", "phase"},
	"services":               {"spec", "clusterIP"},
}

// isPoll recognizes the reads of Helm's polling wait. Only those use a typed client. The reads from which Helm makes a patch, or
// renders a chart, ask for plain JSON, and helm status asks for a Table.
func isPoll(r *http.Request, info *request.RequestInfo) bool {
	accept := r.Header.Get("Accept")
	return strings.HasPrefix(r.UserAgent(), "Helm/") && accept != runtime.ContentTypeJSON && !strings.Contains(accept, ";as=") &&
		info.IsResourceRequest && info.Verb == "get" && info.Subresource == "" && info.APIGroup == corev1.GroupName && readyFields[info.Resource] != nil
}

// servePoll leaves out the field that Helm waits for, until the object is ready in all its clusters. It returns an error only if it has
// written nothing.
func (s *Server) servePoll(w http.ResponseWriter, r *http.Request, info *request.RequestInfo, next http.Handler) error {
	ctx, resource := r.Context(), corev1.SchemeGroupVersion.WithResource(info.Resource)
	obj, err := s.objects.Resource(resource).Namespace(info.Namespace).Get(ctx, info.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) { // It may be a view.
		next.ServeHTTP(w, r)
		return nil
	}
	if err != nil {
		return err
	}
	if _, owned := helm.Owner(obj); owned {
		reached := bindingmeta.WhyNotReady
		if addresses, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "externalIPs"); len(addresses) > 0 {
			reached = bindingmeta.WhyNotApplied // Helm awaits no load balancer for such a Service.
		}
		if why, err := s.deliveries.Hold(ctx, info.Namespace).whyNot(ctx, reached, resource, obj); why != "" || err != nil {
			unstructured.RemoveNestedField(obj.Object, readyFields[info.Resource]...)
		}
	}
	responsewriters.WriteRawJSON(http.StatusOK, obj, w)
	return nil
}
