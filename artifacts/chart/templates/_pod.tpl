{{- /* What the pods share. Each block is indented for the one place where it is used. */ -}}

{{- define "skein.priority" }}
      priorityClassName: {{ .Values.priorityClassName | default "skein-critical" | toJson }}
{{- end }}

{{- define "skein.pod" }}
      {{- $assigned := (.Values.podUser | default dict).assigned }}
      {{- if not (kindIs "bool" $assigned) }}
        {{- $assigned = lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.security.openshift.io" }}
      {{- end }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        {{- if not $assigned }}
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "skein.container" }}
          image: {{ required "image: none is published, so build one with `make images`, push it, and name it here" .Values.image | toJson }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}

{{- /* Preferred, so that an upgrade's third pod can be scheduled with only two nodes. */ -}}
{{- define "skein.apart" }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}

{{- define "skein.budget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ . }}
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}
