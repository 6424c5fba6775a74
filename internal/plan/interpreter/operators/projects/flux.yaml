# Flux: https://fluxcd.io
- group: kustomize.toolkit.fluxcd.io
  kinds: [Kustomization]
  health: &reconciled
    unwatched: spec.?suspend.orValue(false)
    rules: &ready
      # A release that was rolled back or uninstalled had failed first.
      - condition: {forbidden: [Stalled], required: [Ready], failedReasons: Fail|Error|Invalid|RollbackSucceeded|UninstallSucceeded}
      - when: status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
        progressing: "'its controller is reconciling it'"
  references:
    - kinds: [Secret]
      at: [spec.decryption.secretRef, spec.kubeConfig.secretRef]
    - kinds: [ConfigMap]
      at: [spec.kubeConfig.configMapRef]
    - kinds: [ConfigMap, Secret]
      at: [spec.postBuild.substituteFrom.*]
    - kinds: [ServiceAccount]
      at: [spec.serviceAccountName, spec.decryption.serviceAccountName]
    - kinds: [GitRepository, OCIRepository, Bucket]
      at: [spec.sourceRef]

- group: helm.toolkit.fluxcd.io
  kinds: [HelmRelease]
  health: *reconciled
  references:
    - kinds: [Secret]
      at: [spec.kubeConfig.secretRef, spec.chart.spec.verify.secretRef]
    - kinds: [ConfigMap]
      at: [spec.kubeConfig.configMapRef]
    - kinds: [ConfigMap, Secret]
      at: [spec.valuesFrom.*]
    - kinds: [ServiceAccount]
      at: [spec.serviceAccountName]
    - kinds: [HelmRepository, GitRepository, Bucket, OCIRepository, HelmChart]
      at: [spec.chart.spec.sourceRef, spec.chartRef]

- group: source.toolkit.fluxcd.io
  kinds: [GitRepository, OCIRepository, Bucket, HelmChart]
  health: *reconciled
  references:
    - &credentials
      kinds: [Secret]
      at:
        - spec.secretRef
        - spec.certSecretRef
        - spec.proxySecretRef
        - spec.verify.secretRef
        - spec.verify.trustedRootSecretRef
        - spec.sts.secretRef
        - spec.sts.certSecretRef
    - &account
      kinds: [ServiceAccount]
      at: [spec.serviceAccountName]
    - kinds: [GitRepository, HelmRepository, Bucket]
      at: [spec.sourceRef, spec.include.*.repository]

- group: source.toolkit.fluxcd.io
  kinds: [HelmRepository]
  references: [*credentials]
  health:
    # One of the type oci is only data for its charts, and nothing reconciles it.
    unwatched: spec.?suspend.orValue(false) || spec.?type.orValue('') == 'oci'
    rules: *ready

- group: image.toolkit.fluxcd.io
  kinds: [ImageRepository, ImagePolicy, ImageUpdateAutomation]
  health: *reconciled
  references:
    - *credentials
    - *account
    - kinds: [Secret]
      at: [spec.git.commit.signingKey.secretRef]
    - kinds: [ImageRepository]
      at: [spec.imageRepositoryRef]
    - kinds: [GitRepository]
      at: [spec.sourceRef]

- group: notification.toolkit.fluxcd.io
  kinds: [Receiver]
  health: *reconciled
  references: [*credentials]

# These have no status since v1beta3.
- group: notification.toolkit.fluxcd.io
  kinds: [Provider, Alert]
  references:
    - *credentials
    - *account
    - kinds: [Provider]
      at: [spec.providerRef]
