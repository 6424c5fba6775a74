# Kyverno: https://kyverno.io
- group: kyverno.io
  kinds: [Policy, ClusterPolicy]
  references:
    - kinds: [ConfigMap]
      at: ["spec.rules.**.context.*.configMap"]
  health:
    rules:
      # The field ready came before the condition, which decides where there are both.
      - when: status.?ready.orValue(false) && !status.?conditions.orValue([]).exists(c, c.type == 'Ready')
        healthy: true
      - condition: {required: [Ready], failedReasons: Failed}

- group: policies.kyverno.io
  kinds:
    - ValidatingPolicy
    - MutatingPolicy
    - ImageValidatingPolicy
    - NamespacedValidatingPolicy
    - NamespacedMutatingPolicy
    - NamespacedImageValidatingPolicy
  health:
    rules: &configured
      - when: status.?conditionStatus.?ready.orValue(false)
        healthy: true
      - condition: {in: status.conditionStatus, expected: [WebhookConfigured, RBACPermissionsGranted], failedReasons: Failed}
      - progressing: "'it is not ready'"

- group: policies.kyverno.io
  kinds: [GeneratingPolicy, NamespacedGeneratingPolicy]
  health:
    # Their readiness is believed where it is reported, and not waited for.
    unwatched: "!status.?conditionStatus.?ready.hasValue()"
    rules: *configured
