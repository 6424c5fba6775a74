# Gateway API: https://gateway-api.sigs.k8s.io
- group: gateway.networking.k8s.io
  kinds: [GatewayClass]
  health:
    rules:
      - condition:
          required: [Accepted]
          failedReasons: &refused Invalid|Unsupported|Not?Valid|NotAllowed|NotPermitted|NotUsable|NoMatching|Conflict|Incompatible|PortUnavailable|TooMany

- group: gateway.networking.k8s.io
  kinds: [Gateway, ListenerSet]
  references:
    - kinds: [Secret]
      at: [spec.listeners.*.tls.certificateRefs.*, "spec.**.clientCertificateRef"]
    - kinds: [ConfigMap, Secret]
      at: ["spec.**.caCertificateRefs.*", spec.infrastructure.parametersRef]
  health:
    rules:
      - condition: {expected: [Accepted], required: [Programmed], failedReasons: *refused}
      - condition: {in: status.listeners.*, forbidden: [Conflicted], expected: [Accepted, ResolvedRefs, Programmed], failedReasons: *refused}
      # This one sums up the listeners', and covers the references that belong to none of them.
      - condition: {expected: [ResolvedRefs], failedReasons: *refused}

- group: gateway.networking.k8s.io
  kinds: [HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute]
  health:
    # No controller looks at a route that asks for no parent.
    unwatched: size(spec.?parentRefs.orValue([])) == 0 && size(status.?parents.orValue([])) == 0
    rules:
      - condition:
          in: status.parents.*
          forbidden: [PartiallyInvalid]
          required: [Accepted]
          expected: [ResolvedRefs, Programmed]
          failedReasons: *refused
      - when: >-
          spec.?parentRefs.orValue([]).exists(wanted, !status.?parents.orValue([]).exists(p,
            ['name', 'namespace', 'sectionName', 'port'].all(f, !(f in wanted) || p.?parentRef[?f].orValue(wanted[f]) == wanted[f])))
        progressing: "'not all of its parents have accepted it'"

- group: gateway.networking.k8s.io
  kinds: [BackendTLSPolicy]
  references:
    - kinds: [ConfigMap, Secret]
      at: [spec.validation.caCertificateRefs.*]
  health:
    # It has no ancestor until a route leads to its Service.
    unwatched: size(status.?ancestors.orValue([])) == 0
    rules:
      - condition: {in: status.ancestors.*, required: [Accepted], expected: [ResolvedRefs], failedReasons: *refused}
