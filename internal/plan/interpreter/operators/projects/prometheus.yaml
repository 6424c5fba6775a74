# The Prometheus Operator: https://prometheus-operator.dev
- group: monitoring.coreos.com
  kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
  # The spec has a pod's fields under their usual names.
  pods: [spec]
  components: >-
    spec.?mode.orValue('') == 'DaemonSet' ? [] : [{
      'name': 'server',
      'replicas': spec.?replicas.orValue(1) * spec.?shards.orValue(1),
      'pod': {
        ?'nodeSelector': spec.?nodeSelector,
        ?'affinity': spec.?affinity,
        ?'tolerations': spec.?tolerations,
        ?'priorityClassName': spec.?priorityClassName,
        'containers': [{'resources': spec.?resources.orValue({})}]
      }
    }]
  references:
    - kinds: [Secret]
      at:
        - spec.secrets.*
        - spec.configSecret
        - spec.additionalScrapeConfigs
        - spec.additionalAlertRelabelConfigs
        - spec.additionalAlertManagerConfigs
        - spec.alertmanagersConfig
        - spec.alertRelabelConfigs
        - spec.queryConfig
        - spec.**.objectStorageConfig
        - spec.**.tracingConfig
        - spec.alertmanagerConfiguration.global.*.name
    # These paths end in name, since a label or a parameter may have the same key as a selector.
    - &credentials
      kinds: [Secret]
      at:
        - spec.**.accessKey.name
        - spec.**.apiKey.name
        - spec.**.apiSecret.name
        - spec.**.apiURL.name
        - spec.**.applicationCredentialSecret.name
        - spec.**.applicationSecret.name
        - spec.**.authPassword.name
        - spec.**.authSecret.name
        - spec.**.authorization.credentials.name
        - spec.**.bearerTokenSecret.name
        - spec.**.botToken.name
        - spec.**.clientSecret.name
        - spec.**.consumerKey.name
        - spec.**.keySecret.name
        - spec.**.password.name
        - spec.**.proxyConnectHeader.*.*.name
        - spec.**.routingKey.name
        - spec.**.secret.name
        - spec.**.secretKey.name
        - spec.**.serviceKey.name
        - spec.**.token.name
        - spec.**.tokenID.name
        - spec.**.tokenRef.name
        - spec.**.urlSecret.name
        - spec.**.userKey.name
        - spec.**.username.name
        - spec.**.webhookURL.name
        - spec.**.webhookUrl.name
    - kinds: [ConfigMap]
      at: [spec.configMaps.*]
    - &certificates
      kinds: [ConfigMap]
      at: ["spec.**.configMap.name"]
  health:
    unwatched: spec.?paused.orValue(false) || spec.?replicas.orValue(1) == 0
    rules:
      - when: has(status.conditions)
        condition: {expected: [Reconciled], required: [Available], failedReasons: Failed}
      - when: (has(status.availableReplicas) || !has(status.conditions)) && spec.?mode.orValue('') != 'DaemonSet'
        count: {at: [status.availableReplicas], of: "spec.?replicas.orValue(1) * spec.?shards.orValue(1)", are: replicas are available}

- group: monitoring.coreos.com
  kinds: [ServiceMonitor, PodMonitor, Probe, ScrapeConfig, PrometheusRule, AlertmanagerConfig]
  references: [*credentials, *certificates]
  health:
    # They need not have a status. One that they have lists the servers that select them.
    unwatched: size(status.?bindings.orValue([])) == 0
    rules:
      - condition: {in: status.bindings.*, expected: [Accepted], failedReasons: Invalid}
