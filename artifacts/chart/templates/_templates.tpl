{{- /*
The rules for templates in skein-view, skein-edit and skein-admin. Built-in kinds are listed as in Kubernetes' own view and edit,
so that one which those withhold, or which is new, is not granted. The wildcards cover only custom resources.
*/ -}}

{{- define "skein.readTemplates" }}
  - apiGroups: [custom.fleet.skein.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [templates.fleet.skein.dev]
    resources: [
      configmaps, endpoints, events, serviceaccounts,
      controllerrevisions.apps, endpointslices.discovery.k8s.io, events.events.k8s.io, networkpolicies.networking.k8s.io,
      pods, pods/log, pods/status, pods.metrics.k8s.io,
      persistentvolumeclaims, persistentvolumeclaims/status,
      replicationcontrollers, replicationcontrollers/scale, replicationcontrollers/status,
      services, services/status,
      daemonsets.apps, daemonsets.apps/status,
      deployments.apps, deployments.apps/scale, deployments.apps/status,
      replicasets.apps, replicasets.apps/scale, replicasets.apps/status,
      statefulsets.apps, statefulsets.apps/scale, statefulsets.apps/status,
      horizontalpodautoscalers.autoscaling, horizontalpodautoscalers.autoscaling/status,
      cronjobs.batch, cronjobs.batch/status, jobs.batch, jobs.batch/status,
      ingresses.networking.k8s.io, ingresses.networking.k8s.io/status,
      poddisruptionbudgets.policy, poddisruptionbudgets.policy/status,
      resourceclaims.resource.k8s.io, resourceclaims.resource.k8s.io/status, resourceclaimtemplates.resource.k8s.io]
    verbs: [get, list, watch]
{{- end }}

{{- define "skein.writeTemplates" }}
  - apiGroups: [custom.fleet.skein.dev]
    resources: ["*"]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [templates.fleet.skein.dev]
    resources: [
      configmaps, events, persistentvolumeclaims, serviceaccounts, services,
      pods, pods/attach, pods/exec, pods/portforward,
      replicationcontrollers, replicationcontrollers/scale,
      daemonsets.apps, deployments.apps, deployments.apps/scale,
      replicasets.apps, replicasets.apps/scale, statefulsets.apps, statefulsets.apps/scale,
      horizontalpodautoscalers.autoscaling, cronjobs.batch, jobs.batch, events.events.k8s.io, leases.coordination.k8s.io,
      ingresses.networking.k8s.io, networkpolicies.networking.k8s.io, poddisruptionbudgets.policy,
      resourceclaims.resource.k8s.io, resourceclaimtemplates.resource.k8s.io]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
