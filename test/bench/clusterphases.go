package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	policyv1alpha1 "github.com/skein-dev/skein/pkg/apis/policy/v1alpha1"
)

// This file has the phases that should concern only one cluster.

const (
	relabels   = 10
	relabelGap = 2 * time.Second
	// divided names the template of the phase scale, and its policy.
	divided = "divided"
)

// relabel changes a label that nothing reads.
func (l *lab) relabel(ctx context.Context) (string, error) {
	for range relabels {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{"unread":"%d"}}}`, time.Now().UnixNano())
		if _, err := l.skeinAPI.ClusterV1alpha1().Clusters().Patch(ctx, l.sites[0].cluster(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return "", err
		}
		if err := pause(ctx, relabelGap); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%d changes", relabels), nil
}

// flap takes a stand-in down until no template counts its replicas, and then brings it back.
func (l *lab) flap(ctx context.Context) (string, error) {
	s, is := l.sites[0].(standIn)
	if !is {
		return "", errNoStandIns
	}
	s.SetDown(true)
	if err := l.awaitReadyIn(ctx, len(l.sites)-1); err != nil {
		return "", err
	}
	s.SetDown(false)
	return "", l.awaitReadyIn(ctx, len(l.sites))
}

// join adds a stand-in, and waits until every template counts its replicas.
func (l *lab) join(ctx context.Context) (string, error) {
	if l.standInServer == nil {
		return "", errNoStandIns
	}
	s, err := l.joinStandIn(ctx, len(l.sites))
	if err != nil {
		return "", err
	}
	l.sites = append(l.sites, s)
	if err := awaitEach(ctx, l.templates, func(i int) bool { return s.copyOf(name(i)) != nil }); err != nil {
		return "", err
	}
	if err := inParallel(ctx, l.templates, clients, func(i int) error { return l.makeReady(ctx, s, i) }); err != nil {
		return "", err
	}
	return "", l.awaitReadyIn(ctx, len(l.sites))
}

// divide places one more Deployment, with a replica in each site.
func (l *lab) divide(ctx context.Context) error {
	if err := l.writePolicy(ctx, divided, divided, &policyv1alpha1.ReplicaSchedulingStrategy{
		ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided, ReplicaDivisionPreference: policyv1alpha1.ReplicaDivisionPreferenceWeighted,
	}); err != nil {
		return err
	}
	d := l.deployment
	d.Name, d.Spec.Replicas = divided, new(int32(len(l.sites)))
	if _, err := l.fleet.AppsV1().Deployments(namespace).Create(ctx, &d, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := awaitEach(ctx, len(l.sites), func(i int) bool { return l.sites[i].copyOf(divided) != nil }); err != nil {
		return err
	}
	return pause(ctx, l.restTime)
}

// scale gives that Deployment one more replica.
func (l *lab) scale(ctx context.Context) (string, error) {
	before := l.memberWrites()
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, len(l.sites)+1)
	if _, err := l.fleet.AppsV1().Deployments(namespace).Patch(ctx, divided, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return "", err
	}
	return "", awaitEach(ctx, 1, func(int) bool { return l.memberWrites() > before })
}

func (l *lab) undivide(ctx context.Context) error {
	if err := l.fleet.AppsV1().Deployments(namespace).Delete(ctx, divided, metav1.DeleteOptions{}); err != nil {
		return err
	}
	if err := awaitEach(ctx, len(l.sites), func(i int) bool { return l.sites[i].copyOf(divided) == nil }); err != nil {
		return err
	}
	if err := l.skeinAPI.PolicyV1alpha1().PropagationPolicies(namespace).Delete(ctx, divided, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return pause(ctx, l.restTime)
}
