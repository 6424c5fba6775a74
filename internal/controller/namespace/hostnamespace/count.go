package hostnamespace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file learns whether a host namespace has objects of kinds that Skein may not list. The host's quota controller counts them
// in the status of a ResourceQuota, which shows neither their names nor their contents.

const (
	// quotaName is also in the chart, which lets the controller make no other quota.
	quotaName   = "skein-contents"
	countPrefix = "count/"
	// countTimeout is how long one quota is waited for. The host refuses new objects of a kind that it has yet to count for it.
	countTimeout  = 3 * time.Second
	countInterval = 100 * time.Millisecond
)

// errUncounted means that the host has not counted every kind. It learns of a new CRD within half a minute.
var errUncounted = errors.New("the host's quota controller has not counted")

// standing is the object of each of these resources that Kubernetes puts in every namespace.
var standing = map[string]string{"serviceaccounts": "default", "configmaps": "kube-root-ca.crt"}

// reasonAmong returns why a namespace must be kept for the sake of the given resources, or "" if it has nothing of them.
func (r *Reconciler) reasonAmong(ctx context.Context, namespace string, hidden []schema.GroupResource) (string, error) {
	// These are read before the count, so that one which is made later cannot excuse another object.
	expected := map[string]int64{"resourcequotas": 1}
	for kind, name := range standing {
		_, err := r.hostMetadata.Resource(corev1.SchemeGroupVersion.WithResource(kind)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			expected[kind] = 1
		} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return "", err
		}
	}
	hard := corev1.ResourceList{}
	for _, kind := range hidden {
		hard[corev1.ResourceName(countPrefix+kind.String())] = resource.MustParse("1G")
	}
	used, err := r.count(ctx, namespace, hard)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fmt.Sprintf("what is in it can be neither listed nor counted: %v", err), nil
	} else if err != nil {
		return "", err
	}
	var uncounted []string
	for _, name := range slices.Sorted(maps.Keys(hard)) {
		kind := strings.TrimPrefix(string(name), countPrefix)
		if count, counted := used[name]; !counted {
			uncounted = append(uncounted, kind)
		} else if count.Value() > expected[kind] {
			return "there are " + kind + " in it", nil
		}
	}
	if len(uncounted) > 0 {
		return "", fmt.Errorf("%w its %s, which Skein may not list", errUncounted, uncounted[0])
	}
	return "", nil
}

// count returns what a new quota shows as used, which may lack some resources or all. It leaves no quota behind.
func (r *Reconciler) count(ctx context.Context, namespace string, hard corev1.ResourceList) (used corev1.ResourceList, err error) {
	quotas := r.host.CoreV1().ResourceQuotas(namespace)
	remove := func() error { return client.IgnoreNotFound(quotas.Delete(ctx, quotaName, metav1.DeleteOptions{})) }
	if err := remove(); err != nil { // A process that was killed may have left one, with old counts.
		return nil, err
	}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: quotaName}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}
	if _, err := quotas.Create(ctx, quota, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	// A read that fails leaves the resources uncounted, as does the timeout.
	_ = wait.PollUntilContextTimeout(ctx, countInterval, countTimeout, false, func(ctx context.Context) (bool, error) {
		current, err := quotas.Get(ctx, quotaName, metav1.GetOptions{})
		if err == nil {
			used = current.Status.Used
		}
		return len(used) > 0, err
	})
	return used, remove()
}
