# OpenKruise: https://openkruise.io
- group: apps.kruise.io
  kinds: [CloneSet]
  scalable: true
  pods: [spec.template.spec]
  health:
    rules:
      - when: status.?conditions.orValue([]).exists(c, c.?reason.orValue('') == 'ProgressDeadlineExceeded')
        condition: {expected: [Progressing], failedReasons: ProgressDeadlineExceeded}
      # These conditions may outlast their cause.
      - when: >-
          cel.bind(wanted, spec.?replicas.orValue(1),
            status.?readyReplicas.orValue(0) < wanted || status.?replicas.orValue(wanted) != wanted ||
            status.?updatedReplicas.orValue(wanted) < status.?expectedUpdatedReplicas.orValue(0))
        condition: {forbidden: [FailedScale, FailedUpdate]}
      - &ready
        count: {at: [status.readyReplicas, status.availableReplicas], of: "spec.?replicas.orValue(1)", are: replicas are ready}
      - &leftToTheUser
        when: spec.?updateStrategy.?type.orValue('') == 'OnDelete' || spec.?updateStrategy.?rollingUpdate.?paused.orValue(false)
        healthy: true
      # A partition may be a percentage. The operator works out what it leaves to update, and omits a zero. In v1beta1 the
      # partition and the pause are under rollingUpdate.
      - when: has(status.updatedReplicas) && !spec.?updateStrategy.?paused.orValue(false)
        count:
          at: [status.updatedReplicas, status.updatedReadyReplicas]
          of: >-
            cel.bind(partition, spec.?updateStrategy.?partition.or(spec.?updateStrategy.?rollingUpdate.?partition).orValue(dyn(0)),
              status.?expectedUpdatedReplicas.orValue(string(partition) in ['0', '0%'] ? spec.?replicas.orValue(1) : 0))
          are: replicas are updated and ready

- group: apps.kruise.io
  kinds: [StatefulSet]
  scalable: true
  pods: [spec.template.spec]
  health:
    rules:
      # These conditions may outlast their cause.
      - when: status.?readyReplicas.orValue(0) < spec.?replicas.orValue(1)
        condition: {forbidden: [FailedCreatePod, FailedUpdatePod]}
      - *ready
      - *leftToTheUser
      - when: has(status.updatedReplicas)
        count:
          at: [status.updatedReplicas]
          of: spec.?replicas.orValue(1) - spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
          are: replicas are updated

- group: apps.kruise.io
  kinds: [DaemonSet]
  pods: [spec.template.spec]
  health:
    rules:
      - count: {at: [status.numberReady, status.numberAvailable], of: "status.?desiredNumberScheduled.orValue(0)", are: pods are ready}
      - when: status.?numberUnavailable.orValue(0) > 0
        progressing: string(status.numberUnavailable) + ' pods are not available'
      - *leftToTheUser
      - when: >-
          has(status.updatedNumberScheduled) && !spec.?updateStrategy.?rollingUpdate.?selector.hasValue() &&
          type(spec.?updateStrategy.?rollingUpdate.?partition.orValue(dyn(0))) == int
        count:
          at: [status.updatedNumberScheduled]
          of: status.?desiredNumberScheduled.orValue(0) - spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
          are: pods are updated

- group: apps.kruise.io
  kinds: [UnitedDeployment]
  scalable: true
  pods: [spec.template.*.spec.template.spec]
  health:
    rules:
      - condition: {forbidden: [SubsetFailure], expected: [SubsetProvisioned, SubsetUpdated], failedReasons: Error}
      - *ready
      - when: has(status.updatedReplicas) && !spec.?updateStrategy.?manualUpdate.?partitions.hasValue()
        count: {at: [status.updatedReplicas], of: "spec.?replicas.orValue(1)", are: replicas are updated}

- group: apps.kruise.io
  kinds: [SidecarSet]
  health:
    rules:
      - count: {at: [status.readyPods], of: "status.?matchedPods.orValue(0)", are: matched pods are ready}
      - when: >-
          cel.bind(update, spec.?updateStrategy.orValue({}),
            has(status.updatedPods) && update.?type.orValue('') != 'NotUpdate' && !update.?paused.orValue(false) && !has(update.selector) &&
            string(update.?partition.orValue(dyn(0))) in ['0', '0%'])
        count: {at: [status.updatedPods], of: "status.?matchedPods.orValue(0)", are: matched pods are updated}

- group: apps.kruise.io
  kinds: [BroadcastJob]
  pods: [spec.template.spec]
  health:
    runsOnce: true
    rules:
      - condition: {forbidden: [Failed]}
      # The failure policy Pause stops the job at a failed pod, and Continue goes on whatever became of its pods. With the
      # completion policy Never, it goes on for good.
      - when: status.?failed.orValue(0) > 0
        failed: string(status.failed) + ' of its pods failed'
      - when: status.?conditions.orValue([]).exists(c, c.type == 'Complete' && c.status == 'True')
        healthy: true
      - phase: {at: status.phase, good: [running, completed, paused], failed: [failed]}

- group: apps.kruise.io
  kinds: [AdvancedCronJob]
  pods: [spec.template.*.spec.template.spec]
  health:
    unwatched: spec.?paused.orValue(false)
