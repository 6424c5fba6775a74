package fleetendpoint

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/compatibility"
)

// topPriority is far above the 1000 that every CRD has.
const topPriority = 18000

// rankAboveCRDs keeps a CRD such as deployments.aaa.test from capturing `kubectl get deployments`.
func rankAboveCRDs(manager aggregated.ResourceManager, groups []*genericapiserver.APIGroupInfo) {
	manager.SetGroupVersionPriority(metav1.GroupVersion(apiextensionsv1.SchemeGroupVersion), topPriority, 0)
	for i, group := range groups {
		for j, gv := range group.PrioritizedVersions {
			manager.SetGroupVersionPriority(metav1.GroupVersion(gv), topPriority-1-i, len(group.PrioritizedVersions)-j)
		}
	}
}

// listCRDGroups keeps the groups of CRDs in the unaggregated /apis, which is elsewhere an aggregator's job.
func listCRDGroups(manager discovery.GroupManager, crds crdinformers.CustomResourceDefinitionInformer) error {
	store := crds.Informer().GetStore()
	// The informer calls a handler for one event at a time.
	listed := sets.New[string]()
	sync := func() {
		versions := map[string][]string{}
		for _, obj := range store.List() {
			crd := obj.(*apiextensionsv1.CustomResourceDefinition)
			for _, v := range crd.Spec.Versions {
				if v.Served && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
					versions[crd.Spec.Group] = append(versions[crd.Spec.Group], v.Name)
				}
			}
		}
		for group := range listed.Difference(sets.KeySet(versions)) {
			manager.RemoveGroup(group)
		}
		for group := range versions {
			manager.AddGroup(apiGroup(group, versions[group]))
		}
		listed = sets.KeySet(versions)
	}
	_, err := crds.Informer().AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { sync() },
		UpdateFunc: func(_, _ any) { sync() },
		DeleteFunc: func(any) { sync() },
	}, 0)
	return err
}

func apiGroup(name string, versions []string) metav1.APIGroup {
	slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	group := metav1.APIGroup{Name: name}
	for _, v := range slices.Compact(versions) {
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + v, Version: v})
	}
	group.PreferredVersion = group.Versions[0]
	return group
}

// releasedVersion reports the release of Kubernetes whose kinds are served.
// An unstamped build says v0.0.0-master, which satisfies no chart's kubeVersion.
type releasedVersion struct {
	compatibility.EffectiveVersion
}

func (v releasedVersion) Info() *version.Info {
	info, release := v.EffectiveVersion.Info(), v.BinaryVersion()
	info.GitVersion = fmt.Sprintf("v%d.%d.%d", release.Major(), release.Minor(), release.Patch())
	return info
}
