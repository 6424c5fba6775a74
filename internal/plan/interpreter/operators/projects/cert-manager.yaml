# cert-manager: https://cert-manager.io
- group: cert-manager.io
  kinds: [Certificate]
  # The Secret in secretName is what it makes, and is each member's own.
  references:
    - kinds: [Secret]
      at: [spec.keystores.*.passwordSecretRef]
    - &issuer
      kinds: [Issuer]
      at: [spec.issuerRef]
  health:
    rules:
      - when: status.?conditions.orValue([]).exists(c, c.type == 'Issuing' && c.status == 'False' && c.?reason.orValue('') == 'Failed')
        condition: {expected: [Issuing], failedReasons: Failed}
      - condition: {required: [Ready], failedReasons: Expired}

- group: cert-manager.io
  kinds: [CertificateRequest]
  references: [*issuer]
  health:
    rules:
      - condition: {forbidden: [Denied, InvalidRequest], required: [Ready], failedReasons: Failed|Denied}

# A ClusterIssuer's Secrets are in a namespace that only cert-manager's flags name, so none of them is found.
- group: cert-manager.io
  kinds: [Issuer, ClusterIssuer]
  references:
    - kinds: [Secret]
      at:
        - spec.ca.secretName
        - spec.acme.privateKeySecretRef
        - spec.acme.externalAccountBinding.keySecretRef
        - spec.acme.solvers.*.dns01.*.accessKeyIDSecretRef
        - spec.acme.solvers.*.dns01.*.accessTokenSecretRef
        - spec.acme.solvers.*.dns01.*.accountSecretRef
        - spec.acme.solvers.*.dns01.*.apiKeySecretRef
        - spec.acme.solvers.*.dns01.*.apiTokenSecretRef
        - spec.acme.solvers.*.dns01.*.clientSecretSecretRef
        - spec.acme.solvers.*.dns01.*.clientTokenSecretRef
        - spec.acme.solvers.*.dns01.*.secretAccessKeySecretRef
        - spec.acme.solvers.*.dns01.*.serviceAccountSecretRef
        - spec.acme.solvers.*.dns01.*.tokenSecretRef
        - spec.acme.solvers.*.dns01.*.tsigSecretSecretRef
        - spec.vault.auth.tokenSecretRef
        - spec.vault.auth.*.secretRef
        - spec.vault.auth.clientCertificate.secretName
        - spec.vault.clientCertSecretRef
        - spec.vault.clientKeySecretRef
        - spec.**.caBundleSecretRef
        - spec.venafi.*.credentialsRef
        - spec.venafi.cloud.apiTokenSecretRef
    - kinds: [ServiceAccount]
      at: ["spec.**.serviceAccountRef"]
  health:
    rules:
      - condition: {required: [Ready], failedReasons: ^Err|Error|Fail}
