package main

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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

// member is a site with a real API server.
type member struct {
	*server
	name        string
	deployments *observations
}

func (m member) cluster() string                 { return m.name }
func (m member) copyOf(name string) *observation { return m.deployments.Get(namespace, name) }
func (m member) writes() int                     { return int(m.deployments.changes.Load()) }

func (m member) hasNamespace(ctx context.Context) bool {
	_, err := m.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
	return err == nil
}

func (m member) setStatus(ctx context.Context, name string, status appsv1.DeploymentStatus) error {
	patch, err := json.Marshal(map[string]appsv1.DeploymentStatus{"status": status})
	if err == nil {
		_, err = m.AppsV1().Deployments(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}
