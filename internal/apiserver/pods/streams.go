package pods

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	api "k8s.io/kubernetes/pkg/apis/core"

	"github.com/skein-dev/skein/internal/apiserver/authz"
	"github.com/skein-dev/skein/internal/plan/podview"
)

// stream is a subresource whose requests are passed to the pod's member.
type stream struct {
	source  *Source
	name    string
	kind    runtime.Object
	methods []string
}

var _ rest.Connecter = stream{}

// Subresources returns log, exec, attach and portforward, by path.
func (s *Source) Subresources() map[string]rest.Storage {
	upgrades := []string{http.MethodGet, http.MethodPost}
	return map[string]rest.Storage{
		"pods/log":         stream{s, "log", &api.Pod{}, []string{http.MethodGet}},
		"pods/exec":        stream{s, "exec", &api.PodExecOptions{}, upgrades},
		"pods/attach":      stream{s, "attach", &api.PodAttachOptions{}, upgrades},
		"pods/portforward": stream{s, "portforward", &api.PodPortForwardOptions{}, upgrades},
	}
}

// IsStream reports whether a request is for one of the Subresources.
func IsStream(info *request.RequestInfo) bool {
	return info.APIGroup == corev1.GroupName && info.Resource == "pods" && (info.Subresource == "log" || authz.EntersPod(info.Subresource))
}

func (s stream) New() runtime.Object { return s.kind.DeepCopyObject() }

func (stream) Destroy() {}

func (s stream) ConnectMethods() []string { return s.methods }

// NewConnectOptions leaves the query for the member to read.
func (stream) NewConnectOptions() (options runtime.Object, hasSubpath bool, subpathField string) {
	return nil, false, ""
}

func (s stream) Connect(ctx context.Context, name string, _ runtime.Object, _ rest.Responder) (http.Handler, error) {
	pod, err := s.target(ctx, name)
	if err != nil {
		return nil, err
	}
	if authz.EntersPod(s.name) {
		cluster := pod.lineage.Copy.Cluster
		if why, err := s.source.tenants.WhyOutside(ctx, pod.Namespace, cluster); err != nil {
			return nil, err
		} else if why != "" {
			return nil, apierrors.NewForbidden(corev1.Resource("pods/"+s.name), name, fmt.Errorf("the pod is left in cluster %s, and %s", cluster, why))
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pod.connection.Forward(path.Join("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, s.name), r.URL.RawQuery).ServeHTTP(w, r)
	}), nil
}

// target returns the pod of a view, or one of a Pod template's copies.
func (s stream) target(ctx context.Context, name string) (*located, error) {
	copies, failures, isTemplate, err := s.source.locateCopies(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case !isTemplate:
		pod, err := s.source.locate(ctx, name)
		if pod == nil && err == nil {
			err = apierrors.NewNotFound(corev1.Resource("pods"), name)
		}
		return pod, err
	case len(copies) == 0:
		return nil, cmp.Or[error](failures.Err(), apierrors.NewBadRequest(fmt.Sprintf("pod %s runs in no cluster yet: `skein explain pod/%[1]s` says why", name)))
	}
	pods := map[string]*corev1.Pod{}
	for cluster, pod := range copies {
		pods[cluster] = pod.Pod
	}
	speaker := podview.Speaker(pods)
	if len(copies)+len(failures) > 1 {
		warning.AddWarning(ctx, "", fmt.Sprintf("pod %s runs in several clusters, and this is %s: name another as %s", name, podview.Name(name, speaker), podview.Name(name, "CLUSTER")))
	}
	return copies[speaker], nil
}
