# The Spark operator: https://www.kubeflow.org/docs/components/spark-operator
- group: sparkoperator.k8s.io
  kinds: [SparkApplication]
  health:
    runsOnce: true
    unwatched: spec.?suspend.orValue(false)
    rules:
      - phase:
          at: status.applicationState.state
          good: [RUNNING, SUCCEEDING, COMPLETED, SUSPENDING, SUSPENDED]
          failed: [FAILING, FAILED, SUBMISSION_FAILED]
          detail: [status.applicationState.errorMessage]
  # Spark asks for the heap plus an overhead: by default a tenth of it, or four tenths outside the JVM, and at least 384 MiB.
  components: >-
    ['driver', 'executor'].map(role,
      cel.bind(part, spec[?role].orValue({}),
      cel.bind(conf, spec.?sparkConf.orValue({}),
      cel.bind(pod, part.?template.?spec.orValue({}),
      cel.bind(heap, mebibytes(string(part.?memory.orValue(conf[?('spark.' + role + '.memory')].orValue('1g'))), 'm'),
      cel.bind(factor, double(spec.?memoryOverheadFactor.orValue(spec.?type.orValue('') in ['Python', 'R'] ? '0.4' : '0.1')),
      cel.bind(overhead, part.?memoryOverhead.or(conf[?('spark.' + role + '.memoryOverhead')]),
      cel.bind(dynamic, spec.?dynamicAllocation.?enabled.orValue(false) ? spec.dynamicAllocation : {},
      {
        'name': role,
        'replicas': role == 'driver' ? 1 : math.greatest(
          int(part.?instances.orValue(conf[?'spark.executor.instances'].orValue(dyn(size(dynamic) > 0 ? 0 : 1)))),
          dynamic.?initialExecutors.orValue(0), dynamic.?minExecutors.orValue(0)),
        'pod': {
          ?'nodeSelector': part.?nodeSelector.or(spec.?nodeSelector).or(pod.?nodeSelector),
          ?'affinity': part.?affinity.or(pod.?affinity),
          ?'tolerations': part.?tolerations.or(pod.?tolerations),
          ?'priorityClassName': part.?priorityClassName.or(pod.?priorityClassName)
        },
        'requests': {
          'cpu': string(part.?coreRequest.or(part.?cores).orValue(conf[?('spark.' + role + '.cores')].orValue('1'))),
          'memory': string(heap + (overhead.hasValue() ? mebibytes(string(overhead.value()), 'm') : math.greatest(384, int(double(heap) * factor)))) + 'Mi',
          part.?gpu.?name.orValue('gpu'): has(part.gpu) ? string(part.gpu.?quantity.orValue(0)) : ''
        }
      }))))))))
  pods: &pods ["spec.**.driver.template.spec", "spec.**.executor.template.spec"]
  references: &references
    - volumes: true
      at: ["spec.**.volumes.*"]
    - kinds: [Secret]
      at:
        - spec.**.imagePullSecrets.*
        - spec.**.secrets.*
        - spec.**.envSecretKeyRefs.*
        - spec.**.secretKeyRef
        - spec.**.envFrom.*.secretRef
        - spec.**.ingressTLS.*.secretName
    - kinds: [ConfigMap]
      at:
        - spec.**.sparkConfigMap
        - spec.**.hadoopConfigMap
        - spec.**.configMaps.*
        - spec.**.configMapKeyRef
        - spec.**.envFrom.*.configMapRef
    - kinds: [ServiceAccount]
      at: ["spec.**.serviceAccount"]

- group: sparkoperator.k8s.io
  kinds: [ScheduledSparkApplication]
  pods: *pods
  references: *references
  health:
    unwatched: spec.?suspend.orValue(false)
    rules:
      - phase: {at: status.scheduleState, good: [Scheduled], failed: [FailedValidation], detail: [status.reason]}
