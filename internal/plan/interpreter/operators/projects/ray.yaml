# KubeRay: https://ray-project.github.io/kuberay
# It writes a status only when more than the observed generation has changed, so that field may lag at rest.
- group: ray.io
  kinds: [RayCluster]
  pods: &pods
    - spec.**.headGroupSpec.template.spec
    - spec.**.workerGroupSpecs.*.template.spec
    - spec.**.submitterPodTemplate.spec
  references: &references
    - kinds: [Secret]
      at: ["spec.**.secretKeyRef", "spec.**.envFrom.*.secretRef", "spec.**.authOptions.secretName", "spec.**.ingressOptions.tls.*.secretName"]
    - kinds: [ConfigMap]
      at: ["spec.**.configMapKeyRef", "spec.**.envFrom.*.configMapRef"]
    - kinds: [PersistentVolumeClaim]
      at: ["spec.**.gcsFaultToleranceOptions.storage.claimName"]
  # A RayJob that selects a running cluster describes none.
  components: &components >-
    [spec.?rayClusterSpec.orValue(spec.?rayClusterConfig.orValue(spec))].filter(c, has(c.headGroupSpec)).map(c,
      [{'name': 'head', 'replicas': 1, 'pod': c.headGroupSpec.?template.?spec.orValue({})}] +
      c.?workerGroupSpecs.orValue([]).map(g, {
        'name': g.?groupName.orValue(''),
        'replicas': g.?suspend.orValue(false) ? 0 : g.?numOfHosts.orValue(1) *
          math.least(math.greatest(g.?replicas.orValue(0), g.?minReplicas.orValue(0)), g.?maxReplicas.orValue(2147483647)),
        'pod': g.?template.?spec.orValue({})
      })).flatten()
  health:
    ignoreGeneration: true
    unwatched: spec.?suspend.orValue(false)
    rules:
      - condition: {forbidden: [ReplicaFailure]}
      # Conditions are replacing the state, which stays ready once it has been.
      - when: has(status.state) || !has(status.conditions)
        phase: {at: status.state, good: [ready], failed: [failed, unhealthy], detail: [status.reason]}
      - when: "!has(status.state) && !status.conditions.exists(c, c.type == 'RayClusterProvisioned')"
        condition: {required: [HeadPodReady]}
      - condition: {expected: [HeadPodReady, RayClusterProvisioned]}
      - count:
          at: [status.readyWorkerReplicas, status.availableWorkerReplicas]
          of: status.?desiredWorkerReplicas.orValue(0)
          are: workers are ready

- group: ray.io
  kinds: [RayJob]
  pods: *pods
  references: *references
  components: *components
  health:
    runsOnce: true
    ignoreGeneration: true
    unwatched: spec.?suspend.orValue(false)
    rules:
      - when: has(status.jobDeploymentStatus)
        phase:
          at: status.jobDeploymentStatus
          good: [Running, Complete, Suspending, Suspended]
          failed: [Failed, ValidationFailed]
          detail: [status.message, status.reason]
      - when: status.?jobDeploymentStatus.orValue('').startsWith('Suspend')
        healthy: true
      # A job that has an id and no status has not reached Ray yet.
      - when: has(status.jobStatus) || !has(status.jobDeploymentStatus) || has(status.jobId) && status.jobDeploymentStatus != 'Complete'
        phase: {at: status.jobStatus, good: [RUNNING, SUCCEEDED], failed: [FAILED, STOPPED], detail: [status.message]}

- group: ray.io
  kinds: [RayCronJob]
  pods: *pods
  references: *references

- group: ray.io
  kinds: [RayService]
  pods: *pods
  references: *references
  components: *components
  health:
    ignoreGeneration: true
    unwatched: spec.?suspend.orValue(false)
    rules:
      - when: >-
          [status.?activeServiceStatus, status.?pendingServiceStatus].exists(s,
            cel.bind(apps, s.orValue({}).?applicationStatuses.orValue({}),
              apps.exists(name, apps[name].?status.orValue('') in ['DEPLOY_FAILED', 'UNHEALTHY'])))
        failed: "'one of its Serve applications is unhealthy, or failed to deploy'"
      - when: has(status.conditions)
        condition: {required: [Ready], failedReasons: Timeout|Failed}
      - when: status.?conditions.orValue([]).exists(c, c.type in ['UpgradeInProgress', 'RollbackInProgress'] && c.status == 'True')
        progressing: "'it is moving to another Ray cluster'"
      - when: "!has(status.conditions)"
        phase:
          at: status.serviceStatus
          good: [Running]
          failed: [FailedToGetOrCreateRayCluster, FailedToGetServeDeploymentStatus, FailedToUpdateServingPodLabel, FailedToUpdateService]
