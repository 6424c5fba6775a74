{{- $settings := printf "settings-%s" (sha256sum .Values.tag | trunc 8) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $settings }}}
data: {tag: {{ .Values.tag }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: depot}
spec:
  selector: {matchLabels: {app: depot}}
  template:
    metadata: {labels: {app: depot}}
    spec:
      containers: [{name: app, image: "app:{{ .Values.tag }}", envFrom: [{configMapRef: {name: {{ $settings }}}}]}]
---
apiVersion: depot.example/v1
kind: Crate
metadata: {name: apples}
spec: {tag: {{ .Values.tag }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,post-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "migrate:{{ .Release.Revision }}"}]
