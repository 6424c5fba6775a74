package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1alpha1 "github.com/skein-dev/skein/pkg/apis/cluster/v1alpha1"
	fleetv1alpha1 "github.com/skein-dev/skein/pkg/apis/fleet/v1alpha1"
	"github.com/skein-dev/skein/test/bench/standin"
)

var (
	standInLabels = map[string]string{"stand-in": "true"}
	deployments   = appsv1.Resource("deployments")
	errNoStandIns = errors.New("it needs -stand-ins")
)

// standIn is a site that this process serves.
type standIn struct {
	*standin.Member
	name string
}

func (s standIn) cluster() string { return s.name }
func (s standIn) writes() int     { return s.Writes(deployments) }

func (s standIn) hasNamespace(context.Context) bool {
	return s.Get(corev1.Resource("namespaces"), "", namespace) != nil
}

func (s standIn) copyOf(name string) *observation {
	if d := s.Get(deployments, namespace, name); d != nil {
		return &observation{ObjectMeta: d.ObjectMeta, at: d.Written}
	}
	return nil
}

func (s standIn) setStatus(_ context.Context, name string, status appsv1.DeploymentStatus) error {
	raw, err := json.Marshal(status)
	if err == nil && !s.SetStatus(deployments, namespace, name, raw) {
		return errNoCopies
	}
	return err
}

// joinStandIn stores the Cluster and the credential of the i-th stand-in.
func (l *lab) joinStandIn(ctx context.Context, i int) (standIn, error) {
	s := standIn{name: fmt.Sprintf("stand-in-%04d", i)}
	s.Member = l.standInServer.Add(s.name)
	if _, err := l.host.CoreV1().Secrets(fleetv1alpha1.SystemNamespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: s.name},
		Data:       map[string][]byte{clusterv1alpha1.SecretTokenKey: []byte(s.name), clusterv1alpha1.SecretCABundleKey: l.standInServer.CABundle()},
	}, metav1.CreateOptions{}); err != nil {
		return s, err
	}
	_, err := l.skeinAPI.ClusterV1alpha1().Clusters().Create(ctx, &clusterv1alpha1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: standInLabels},
		Spec: clusterv1alpha1.ClusterSpec{
			ID: s.name, SyncMode: clusterv1alpha1.Push, APIEndpoint: l.standInServer.URL(),
			SecretRef: &clusterv1alpha1.LocalSecretReference{Namespace: fleetv1alpha1.SystemNamespace, Name: s.name},
		},
	}, metav1.CreateOptions{})
	return s, err
}

// useStandIns joins the stand-ins, and makes them the sites. The first member is their model.
func (l *lab) useStandIns(ctx context.Context) (err error) {
	if l.standInServer, err = standin.Start(ctx, l.realMembers[0].config); err != nil {
		return err
	}
	l.sites = make([]site, l.standIns)
	return inParallel(ctx, l.standIns, clients, func(i int) (err error) {
		l.sites[i], err = l.joinStandIn(ctx, i)
		return err
	})
}
