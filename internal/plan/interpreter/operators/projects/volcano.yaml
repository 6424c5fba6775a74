# Volcano: https://volcano.sh
- group: batch.volcano.sh
  kinds: [Job]
  pods: [spec.tasks.*.template.spec]
  references:
    - kinds: [PersistentVolumeClaim]
      at: [spec.volumes.*.volumeClaimName]
  components: >-
    spec.?tasks.orValue([]).map(t,
      {'name': t.?name.orValue(''), 'replicas': t.?replicas.orValue(0), 'pod': t.?template.?spec.orValue({})})
  health:
    runsOnce: true
    rules:
      - phase:
          at: status.state.phase
          good: [Running, Completing, Completed]
          failed: [Failed, Aborting, Aborted, Terminating, Terminated]
          detail: [status.state.message, status.state.reason]

- group: batch.volcano.sh
  kinds: [CronJob]
  pods: [spec.jobTemplate.spec.tasks.*.template.spec]
  references:
    - kinds: [PersistentVolumeClaim]
      at: [spec.jobTemplate.spec.volumes.*.volumeClaimName]

- group: scheduling.volcano.sh
  kinds: [Queue]
  health:
    rules:
      - phase: {at: status.state, good: [Open, Closed]}

- group: scheduling.volcano.sh
  kinds: [PodGroup]
  health:
    rules:
      - phase: {at: status.phase, good: [Running, Completed]}
