# Argo Workflows and Argo Rollouts: https://argoproj.github.io
- group: argoproj.io
  kinds: [Workflow]
  health:
    runsOnce: true
    unwatched: spec.?suspend.orValue(false)
    rules:
      - phase: {at: status.phase, good: [Running, Succeeded], failed: [Failed, Error], detail: [status.message]}
  references: &workflow
    - volumes: true
      at: ["spec.**.volumes.*"]
    - kinds: [Secret]
      at:
        - spec.**.imagePullSecrets.*
        - spec.**.secretKeyRef
        - spec.**.envFrom.*.secretRef
        - spec.**.accessKeySecret
        - spec.**.secretKeySecret
        - spec.**.sessionTokenSecret
        - spec.**.serviceAccountKeySecret
        - spec.**.accountKeySecret
        - spec.**.usernameSecret
        - spec.**.passwordSecret
        - spec.**.sshPrivateKeySecret
        - spec.**.caSecret
        - spec.**.serverSideCustomerKeySecret
        - spec.**.krbCCacheSecret
        - spec.**.krbKeytabSecret
        - spec.**.auth.clientCert.*
        - spec.**.auth.oauth2.*.name
    - kinds: [ConfigMap]
      at:
        - spec.**.configMapKeyRef
        - spec.**.envFrom.*.configMapRef
        - spec.**.artifactRepositoryRef.configMap
        - spec.**.krbConfigConfigMap
    - kinds: [ServiceAccount]
      at: ["spec.**.serviceAccountName"]
    - kinds: [WorkflowTemplate]
      at: ["spec.**.workflowTemplateRef", "spec.**.templateRef"]

- group: argoproj.io
  kinds: [CronWorkflow]
  references: *workflow
  health:
    # It gets no status until it first runs, or is found wrong.
    unwatched: size(status) == 0
    rules:
      - condition: {forbidden: [SpecError, SubmissionError]}

- group: argoproj.io
  kinds: [WorkflowTemplate]
  references: *workflow

- group: argoproj.io
  kinds: [Rollout]
  scalable: true
  pods: [spec.template.spec]
  references:
    - kinds: [AnalysisTemplate]
      at: ["spec.strategy.**.templates.*", "spec.strategy.**.analyses.*"]
  health:
    rules:
      - condition: {forbidden: [InvalidSpec]}
      - when: status.?abort.orValue(false)
        failed: status.?message.orValue('its update was aborted')
      # A rollout that is paused part of the way has not proved its revision. The counts below tell it from one that has.
      - when: has(status.phase) && !(status.phase == 'Paused' && spec.?paused.orValue(false) && !has(status.pauseConditions))
        phase: {at: status.phase, good: [Healthy], failed: [Degraded], detail: [status.message]}
      - when: status.?phase.orValue('') == 'Healthy' && !has(status.replicas) && !has(status.availableReplicas)
        healthy: true
      - when: "!has(status.phase)"
        condition: {expected: [Progressing], failedReasons: ProgressDeadlineExceeded|RolloutAborted}
      - count: {at: [status.availableReplicas, status.readyReplicas], of: "spec.?replicas.orValue(1)", are: replicas are available}
      - when: status.?phase.orValue('') != 'Healthy'
        count: {at: [status.updatedReplicas], of: "spec.?replicas.orValue(1)", are: replicas are updated}

- group: argoproj.io
  kinds: [AnalysisRun]
  pods: &metricPods [spec.metrics.*.provider.job.spec.template.spec]
  references:
    - &metricArguments
      kinds: [Secret]
      at: [spec.args.*.valueFrom.secretKeyRef]
  health: &analysis
    runsOnce: true
    rules:
      - condition: {forbidden: [InvalidSpec]}
      - phase: {at: status.phase, good: [Running, Successful], failed: [Failed, Error, Inconclusive], detail: [status.message]}

- group: argoproj.io
  kinds: [AnalysisTemplate]
  pods: *metricPods
  references:
    - *metricArguments
    - kinds: [AnalysisTemplate]
      at: [spec.templates.*]

- group: argoproj.io
  kinds: [Experiment]
  health: *analysis
  pods: [spec.templates.*.template.spec]
  components: >-
    spec.?templates.orValue([]).map(t,
      {'name': t.?name.orValue(''), 'replicas': t.?replicas.orValue(1), 'pod': t.?template.?spec.orValue({})})
  references:
    - kinds: [AnalysisTemplate]
      at: [spec.analyses.*]
