{{- template "skein.features" . }}
{{- $external := .Values.etcd.servers }}
{{- $shards := int .Values.controller.shards }}
{{- /* Number 0 is the fleet's controller, and the others are its shards. */}}
{{- range $number := until (int (add1 $shards)) }}
{{- $name := ternary "skein-controller" (print "skein-shard-" $number) (eq $number 0) }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
spec:
  replicas: {{ if $external }}2{{ else }}1{{ end }}
  # A new pod is ready as a standby once it reaches the API server, and takes the Lease when the old one gives it up.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}, fleet.skein.dev/install: skein}
    spec:
      serviceAccountName: skein-controller
      {{- template "skein.priority" . }}
      {{- template "skein.pod" . }}
      {{- if $external }}
      {{- template "skein.apart" $name }}
      {{- end }}
      containers:
        - name: controller
          {{- template "skein.container" . }}
          args:
            - controller
            - --server=https://skein-apiserver.skein-system.svc
            {{- if $number }}
            - --shard={{ $number }}/{{ $shards }}
            {{- end }}
            {{- template "skein.controllerArgs" . }}
          resources: {{ toJson .Values.controller.resources }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {port: probes, path: /healthz}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: probes, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
      {{- if .Values.controller.metricsSecret }}
          volumeMounts:
            {{- template "skein.controllerMounts" . }}
      volumes:
        {{- template "skein.controllerVolumes" . }}
      {{- end }}
{{- if $external }}
{{- template "skein.budget" $name }}
{{- end }}
{{- end }}
{{- end }}
