package main

import (
	"context"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/skein-dev/skein/internal/kube/informer"
)

// observation is a Deployment as a watch last showed it.
type observation struct {
	metav1.ObjectMeta
	ready int32
	at    time.Time
}

// observations are the Deployments of one server.
type observations struct {
	*informer.Informer[*observation]
	changes atomic.Int64
}

// follow watches a server's Deployments until ctx ends.
func follow(ctx context.Context, s *server) *observations {
	feed := informer.From(s.AppsV1().Deployments(metav1.NamespaceAll), &appsv1.Deployment{}, metav1.ListOptions{})
	seen := &observations{Informer: informer.New[*observation](informer.Reduced(feed, func(d *appsv1.Deployment) *observation {
		return &observation{
			ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, ResourceVersion: d.ResourceVersion, Generation: d.Generation},
			ready:      d.Status.ReadyReplicas, at: time.Now(),
		}
	}))}
	seen.Subscribe(func(informer.Change[*observation]) { seen.changes.Add(1) })
	go seen.Run(ctx)
	return seen
}

// copyOf returns the site's copy of the i-th Deployment, or nil.
func (s site) copyOf(i int) *observation { return s.deployments.Get(s.namespace, name(i)) }
