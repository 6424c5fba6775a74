{{- if eq (.Values.priorityClassName | default "skein-critical") "skein-critical" }}
# This is the highest value outside the system's own classes, which some hosts allow only in kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: skein-critical
  labels: {fleet.skein.dev/install: skein}
value: 1000000000
description: For Skein's pods. While its API server is down, the host deletes no namespace.
{{- end }}
