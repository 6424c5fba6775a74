apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {tag: {{ .Values.web }}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "app:{{ .Values.web }}"}]
---
# It has one pod in each member, which maxUnavailable would spare.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
  labels: {tag: {{ .Values.agent }}}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {kubernetes.io/hostname: node-0}
      containers: [{name: app, image: "app:{{ .Values.agent }}"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: check
  labels: {tag: {{ .Values.check }}}
  annotations: {helm.sh/hook: test}
spec:
  restartPolicy: Never
  containers: [{name: app, image: "app:{{ .Values.check }}"}]
