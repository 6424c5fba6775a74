apiVersion: batch/v1
kind: Job
metadata:
  name: migrate-{{ .Release.Revision }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: migrate}]
---
apiVersion: kiosk.example/v1
kind: Menu
metadata: {name: lunch}
spec: {revision: {{ .Release.Revision }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kiosk}
