# KEDA: https://keda.sh
- group: keda.sh
  kinds: [ScaledObject, ScaledJob]
  pods: [spec.jobTargetRef.template.spec]
  references:
    - kinds: [TriggerAuthentication]
      at: [spec.triggers.*.authenticationRef]
  health:
    # Active says only whether there is load.
    unwatched: status.?conditions.orValue([]).exists(c, c.type == 'Paused' && c.status == 'True')
    rules:
      - condition: {forbidden: [Fallback], required: [Ready], failedReasons: Fail|Error}
      # Ready says nothing of the autoscaler, which is disabled while the target is at zero.
      - when: status.conditions.exists(c, c.type == 'HPAActive' && c.status == 'False' && c.?reason.orValue('') != 'ScalingDisabled')
        condition: {expected: [HPAActive]}

- group: keda.sh
  kinds: [TriggerAuthentication]
  references:
    - kinds: [Secret]
      at: [spec.secretTargetRef.*, "spec.**.secretKeyRef"]
    - kinds: [ConfigMap]
      at: [spec.configMapTargetRef.*]
    - kinds: [ServiceAccount]
      at: [spec.boundServiceAccountToken.*.serviceAccountName]
