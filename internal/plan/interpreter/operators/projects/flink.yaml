# The Flink Kubernetes Operator: https://nightlies.apache.org/flink/flink-kubernetes-operator-docs-stable
- group: flink.apache.org
  kinds: [FlinkDeployment]
  pods: [spec.podTemplate.spec, spec.jobManager.podTemplate.spec, spec.taskManager.podTemplate.spec]
  references:
    - kinds: [ServiceAccount]
      at: [spec.serviceAccount]
    - kinds: [Secret]
      at: [spec.ingress.tls.*.secretName]
  # Unless they are counted, there are as many task managers as the job's parallelism needs.
  components: >-
    cel.bind(conf, spec.?flinkConfiguration.orValue({}),
    cel.bind(slots, math.greatest(1, int(conf[?'taskmanager.numberOfTaskSlots'].or(conf.?taskmanager.?numberOfTaskSlots).orValue(dyn(1)))),
    cel.bind(asked, spec.?job.?parallelism.orValue(0),
    cel.bind(parallelism, !has(spec.job) ? 0 : asked > 0 ? asked : int(conf[?'parallelism.default'].orValue(dyn(1))),
    cel.bind(common, spec.?podTemplate.?spec.orValue({}),
    ['jobManager', 'taskManager'].map(role,
      cel.bind(part, spec[?role].orValue({}),
      cel.bind(pod, part.?podTemplate.?spec.orValue({}),
      cel.bind(resource, part.?resource.orValue({}),
      cel.bind(memory, resource.?memory.or(has(part.resources) ? optional.none() : conf[?(role.lowerAscii() + '.memory.process.size')]),
      {
        'name': role.lowerAscii(),
        'replicas': part.?replicas.orValue(role == 'jobManager' ? 1 : (parallelism + slots - 1) / slots),
        'pod': {
          ?'nodeSelector': pod.?nodeSelector.or(common.?nodeSelector),
          ?'affinity': pod.?affinity.or(common.?affinity),
          ?'tolerations': pod.?tolerations.or(common.?tolerations),
          ?'priorityClassName': pod.?priorityClassName.or(common.?priorityClassName),
          'containers': [{'resources': part.?resources.orValue({})}]
        },
        'requests': {
          ?'cpu': resource.?cpu,
          'memory': memory.hasValue() ? string(mebibytes(string(memory.value()), 'b')) + 'Mi' : '',
          ?'ephemeral-storage': resource.?ephemeralStorage
        }
      }))))))))))
  health:
    rules:
      - &lifecycle
        when: has(status.lifecycleState)
        phase: {at: status.lifecycleState, good: [STABLE, DEPLOYED, SUSPENDED], failed: [FAILED, ROLLED_BACK], detail: [status.error]}
      # The lifecycle's state is worked out from this one.
      - &reconciliation
        when: "!has(status.lifecycleState) && status.?reconciliationStatus.?state.hasValue()"
        phase: {at: status.reconciliationStatus.state, good: [DEPLOYED], failed: [ROLLED_BACK], detail: [status.error]}
      - &suspended
        when: spec.?job.?state.orValue('') == 'suspended' && status.?jobStatus.?state.orValue('') != 'RUNNING'
        healthy: true
      # The job manager of a finished job is shut down after a while.
      - when: status.?jobStatus.?state.orValue('') == 'FINISHED'
        healthy: true
      - when: has(status.jobManagerDeploymentStatus) || !has(status.jobStatus) && status.?lifecycleState.orValue('') != 'STABLE'
        phase: {at: status.jobManagerDeploymentStatus, good: [READY], failed: [ERROR], detail: [status.error]}
      # A session cluster has no job.
      - when: >-
          status.?jobStatus.?state.orValue('') != '' ||
          has(spec.job) && (has(status.jobStatus) || status.?lifecycleState.orValue('') != 'STABLE')
        phase: &job {at: status.jobStatus.state, good: [RUNNING, FINISHED], failed: [FAILING, FAILED], detail: [status.error]}
      # The last good spec goes on running when a new one is refused. The operator clears the error once all is well.
      - when: status.?error.orValue('') != ''
        progressing: "'its operator reports an error: ' + status.error"

- group: flink.apache.org
  kinds: [FlinkSessionJob]
  health:
    rules:
      - *lifecycle
      - *reconciliation
      - *suspended
      - when: has(status.jobStatus) || status.?lifecycleState.orValue('') != 'STABLE'
        phase: *job
