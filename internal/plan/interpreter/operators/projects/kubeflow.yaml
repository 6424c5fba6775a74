# Kubeflow: https://www.kubeflow.org
- group: kubeflow.org
  kinds: [TFJob, PyTorchJob, MPIJob, XGBoostJob, PaddleJob, JAXJob, MXJob]
  # Each kind has its roles in a map of its own, such as tfReplicaSpecs.
  pods: [spec.*.*.template.spec]
  components: >-
    spec.filter(field, field.endsWith('ReplicaSpecs')).map(field, spec[field].map(role, {
      'name': role.lowerAscii(),
      'replicas': spec[field][role].?replicas.orValue(field == 'mpiReplicaSpecs' && role == 'Worker' ? 0 : 1),
      'pod': spec[field][role].?template.?spec.orValue({})
    })).flatten()
  health:
    runsOnce: true
    unwatched: spec.?runPolicy.?suspend.orValue(false)
    rules:
      - when: status.?conditions.orValue([]).exists(c, c.type == 'Succeeded' && c.status == 'True')
        healthy: true
      - condition: {forbidden: [Failed]}
      - &suspended
        when: status.?conditions.orValue([]).exists(c, c.type == 'Suspended' && c.status == 'True')
        healthy: true
      - when: status.?conditions.orValue([]).exists(c, c.type == 'Restarting' && c.status == 'True')
        progressing: "'it is restarting'"
      - condition: {required: [Running]}

- group: trainer.kubeflow.org
  kinds: [TrainJob]
  # What the job leaves to its runtime is not known.
  components: >-
    has(spec.trainer) && (has(spec.trainer.numNodes) || has(spec.trainer.resourcesPerNode)) ? [{
      'name': 'node',
      'replicas': spec.trainer.?numNodes.orValue(1),
      'pod': {'containers': [{'resources': spec.trainer.?resourcesPerNode.orValue({})}]}
    }] : []
  references:
    - volumes: true
      at: ["spec.**.volumes.*"]
    - kinds: [Secret]
      at: [spec.initializer.*.secretRef, "spec.**.secretKeyRef", "spec.**.imagePullSecrets.*"]
    - kinds: [ConfigMap]
      at: ["spec.**.configMapKeyRef"]
    - kinds: [ServiceAccount]
      at: ["spec.**.serviceAccountName"]
  health:
    runsOnce: true
    unwatched: spec.?suspend.orValue(false)
    rules:
      - condition: {forbidden: [Failed]}
      - *suspended
      - when: status.?conditions.orValue([]).exists(c, c.type == 'Complete' && c.status == 'True')
        healthy: true
      # The runtime may start it again.
      - when: status.?jobsStatus.orValue([]).exists(j, j.?failed.orValue(0) > 0)
        progressing: "'one of its jobs has failed'"
      # No condition says that it runs.
      - when: >-
          !status.?jobsStatus.orValue([]).exists(j, j.?active.orValue(0) + j.?ready.orValue(0) + j.?succeeded.orValue(0) > 0)
        progressing: "'none of its jobs runs yet'"

- group: kubeflow.org
  kinds: [Notebook]
  pods: [spec.template.spec]
  components: >-
    [{
      'name': 'notebook',
      'replicas': 'kubeflow-resource-stopped' in metadata.?annotations.orValue({}) ? 0 : 1,
      'pod': spec.?template.?spec.orValue({})
    }]
  health:
    unwatched: "'kubeflow-resource-stopped' in metadata.?annotations.orValue({})"
    rules:
      - count: {at: [status.readyReplicas], of: "1", are: replicas are ready}
