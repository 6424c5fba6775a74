# RBAC cannot limit a right to some names or contents, so these policies limit what the controller writes on the host.
# They apply to no other user, and come before its rights, so that it never has those without them.
{{- define "skein.limit" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {fleet.skein.dev/install: skein}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ . }}
  labels: {fleet.skein.dev/install: skein}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: controller
      expression: request.userInfo.username == 'system:serviceaccount:skein-system:skein-controller'
{{- end }}
{{- template "skein.limit" "skein-controller-namespaces" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE, DELETE]}
  validations:
    - message: Skein's controller may change only a namespace that Skein made, or take its own finalizer off another
      reason: Forbidden
      expression: >-
        'fleet.skein.dev/made-by' in oldObject.metadata.?annotations.orValue({}) ||
        request.operation == 'UPDATE' &&
        'fleet.skein.dev/twin' in oldObject.metadata.?finalizers.orValue([]) &&
        !('fleet.skein.dev/made-by' in object.metadata.?annotations.orValue({})) &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
{{- template "skein.limit" "skein-controller-quotas" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [resourcequotas], operations: [CREATE]}
  validations:
    - message: Skein's controller may make only the quota skein-contents, in a namespace that Skein made
      reason: Forbidden
      expression: >-
        object.metadata.name == 'skein-contents' &&
        has(namespaceObject.metadata.annotations) && 'fleet.skein.dev/made-by' in namespaceObject.metadata.annotations
{{- template "skein.limit" "skein-controller-leases" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE]}
  validations:
    - message: Outside skein-system, Skein's controller may make only an agent's Lease
      reason: Forbidden
      expression: >-
        request.namespace == 'skein-system' || request.namespace.startsWith('karmada-es-') && object.metadata.name == 'skein-agent'
{{- template "skein.limit" "skein-controller-roles" }}
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [clusterroles, clusterrolebindings, rolebindings]
        operations: [CREATE, UPDATE, DELETE]
  variables:
    - {name: name, expression: "request.operation == 'DELETE' ? oldObject.metadata.name : object.metadata.name"}
    - {name: cluster, expression: "variables.name.replace('skein-agent:', '', 1)"}
    - {name: written, expression: "request.operation == 'DELETE' ? '' : request.resource.resource"}
  validations:
    - message: Skein's controller may write only roles and bindings named skein-agent:CLUSTER
      reason: Forbidden
      expression: variables.name.startsWith('skein-agent:')
    - message: An agent's role may have only an agent's rights, and may not be aggregated
      reason: Forbidden
      expression: >-
        variables.written != 'clusterroles' ||
        !has(dyn(object).aggregationRule) && object.metadata.?labels.orValue({}).all(key, !key.contains('aggregate')) &&
        dyn(object).rules.all(rule, has(rule.resources) && rule.resources.all(resource, resource in [
          'clusters', 'clusters/status', 'tunnels/proxy', 'fleets', 'certificatesigningrequests',
          'resourceinterpretercustomizations', 'resourceinterpreterwebhookconfigurations']))
    - message: Skein's controller may bind only an agent's roles, and only to that cluster's agent
      reason: Forbidden
      expression: >-
        !variables.written.endsWith('bindings') ||
        dyn(object).roleRef.kind == 'ClusterRole' &&
        (variables.written == 'clusterrolebindings' ? dyn(object).roleRef.name == variables.name :
          dyn(object).roleRef.name == 'skein-agent' && request.namespace == 'karmada-es-' + variables.cluster) &&
        dyn(object).subjects.all(subject, subject.kind == 'User' && (
          subject.name.startsWith('skein:agent:' + variables.cluster + ':') ||
          subject.name.startsWith('system:serviceaccount:skein-system:agent.' + variables.cluster + '.')))
{{- template "skein.limit" "skein-controller-requests" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], resources: [certificatesigningrequests], operations: [CREATE, DELETE]}
  validations:
    - message: Skein's controller has the rights to make and delete certificate requests only so that it can grant them to agents
      reason: Forbidden
      expression: "false"
{{- template "skein.limit" "skein-controller-approvals" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [certificates.k8s.io], apiVersions: [v1], resources: [certificatesigningrequests/approval], operations: [UPDATE]}
  # The right to approve covers every subject, and admission sees the subject only inside spec.request, as base64 of PEM of DER.
  # CEL has no decoder here, so these variables decode it. Whatever they do not recognize is refused.
  variables:
    - {name: base64, expression: "'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'"}
    # The characters of PEM at their ASCII codes, and ? at every other code.
    - name: ascii
      expression: >-
        '??????????\n????????????????????? ??????????+?-?/0123456789???=???ABCDEFGHIJKLMNOPQRSTUVWXYZ??????abcdefghijklmnopqrstuvwxyz'
    # Four digits of base64 are three bytes. Padding becomes a question mark.
    - name: pem
      expression: >-
        string(object.spec.request).replace('=', 'A').findAll('....')
        .map(four, four.split('').map(digit, variables.base64.indexOf(digit)))
        .map(d, [d[0] * 4 + d[1] / 16, d[1] % 16 * 16 + d[2] / 4, d[2] % 4 * 64 + d[3]]
          .map(code, code < 123 ? variables.ascii.charAt(code) : '?').join())
        .join()
    # The first line of the PEM block, which has the start of the subject, in hexadecimal.
    - name: der
      expression: >-
        variables.pem.split('\n')[1].findAll('....')
        .map(four, four.split('').map(digit, variables.base64.indexOf(digit)))
        .map(d, [d[0] / 4, d[0] % 4 * 4 + d[1] / 16, d[1] % 16, d[2] / 4, d[2] % 4 * 4 + d[3] / 16, d[3] % 16]
          .map(nibble, '0123456789abcdef'.charAt(nibble)).join())
        .join()
    # The subject follows the headers of two sequences and the version.
    - name: subject
      expression: variables.der.substring(size(variables.der.find('^(30([0-7].|81..|82....)){2}020100')))
    # The length in bytes of the whole subject, and that of its first value.
    - name: lengths
      expression: >-
        [2, 24].map(at, '0123456789abcdef'.indexOf(variables.subject.charAt(at)) * 16 + '0123456789abcdef'.indexOf(variables.subject.charAt(at + 1)))
  validations:
    # There is one PEM block, with no header. Its subject begins with a common name that begins with skein:agent:, and has only
    # the 11 bytes of that name's headers besides, so there is no room for a group.
    - message: Skein's controller may approve only a certificate whose whole subject is an agent's name
      reason: Forbidden
      expression: >-
        !object.?status.?conditions.orValue([]).exists(condition, condition.type == 'Approved') ||
        variables.pem.matches('^-----BEGIN CERTIFICATE REQUEST-----\\n([A-Za-z0-9+/]{64}\\n)+([A-Za-z0-9+/=]{4,64}\\n)?-----END CERTIFICATE REQUEST-----\\n[?]{0,2}$') &&
        variables.der.matches('^(30([0-7].|81..|82....)){2}020100') &&
        variables.subject.matches('^30[0-7].31[0-7].30[0-7].0603550403(0c|13)[0-7].736b65696e3a6167656e743a') &&
        variables.lengths[0] == variables.lengths[1] + 11 && variables.lengths[1] > 12
