package authz

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/skein-dev/skein/internal/kube/informer"
	"github.com/skein-dev/skein/internal/model/agent"
	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
)

// ActiveAgents tracks the current agent of each Pull cluster. RBAC is checked only when a request begins, so without this a
// removed agent's open watch would see the Works of the next cluster with the same name.
type ActiveAgents struct {
	clusters *informer.Informer[*clusterv1alpha1.Cluster]
	// lifetimes maps each active agent's user name to its lifetime.
	lifetimes sync.Map
}

// A lifetime has a context that is cancelled when its agent stops being the cluster's agent.
type lifetime struct {
	ctx context.Context
	end context.CancelFunc
}

// NewActiveAgents tracks the agents of the clusters that client lists.
func NewActiveAgents(client informer.Client[*clusterv1alpha1.ClusterList]) *ActiveAgents {
	pulling := metav1.ListOptions{FieldSelector: "spec.syncMode=" + string(clusterv1alpha1.Pull)}
	r := &ActiveAgents{clusters: informer.New[*clusterv1alpha1.Cluster](informer.From(client, &clusterv1alpha1.Cluster{}, pulling))}
	r.clusters.Subscribe(func(c informer.Change[*clusterv1alpha1.Cluster]) {
		was, is := agent.Of(c.Old), agent.Of(c.New)
		if was == is {
			return
		}
		if t, ok := r.lifetimes.LoadAndDelete(was); ok {
			t.(lifetime).end()
		}
		if is != "" {
			ctx, end := context.WithCancel(context.Background())
			r.lifetimes.Store(is, lifetime{ctx, end})
		}
	})
	return r
}

// Run keeps the set of active agents current until ctx ends.
func (r *ActiveAgents) Run(ctx context.Context) { r.clusters.Run(ctx) }

// Guard refuses requests from agents that are not active, and cancels an agent's open requests when it stops being active. It
// must run after authentication.
func (r *ActiveAgents) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var user string
		if info, ok := request.UserFrom(req.Context()); ok {
			user = info.GetName()
		}
		cluster, isAgent := agent.ClusterOf(user)
		if !isAgent {
			next.ServeHTTP(w, req)
			return
		}
		t, ok := r.lifetimes.Load(user)
		if !ok {
			refusal := apierrors.NewForbidden(clusterv1alpha1.Resource("clusters"), cluster, fmt.Errorf("%s is not its agent: register again", user))
			if !r.clusters.Synced() {
				refusal = apierrors.NewServiceUnavailable("the server has yet to learn who the agents are")
			}
			responsewriters.WriteRawJSON(int(refusal.Status().Code), responsewriters.ErrorToAPIStatus(refusal), w)
			return
		}
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(t.(lifetime).ctx, cancel)()
		next.ServeHTTP(w, req.WithContext(ctx))
	})
}
