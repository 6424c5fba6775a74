{{- $external := .Values.etcd.servers -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skein-apiserver
  namespace: skein-system
  labels: {fleet.skein.dev/install: skein}
spec:
  {{- if $external }}
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- else }}
  # The embedded store has one writer, so the old pod must end before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: skein-apiserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: skein-apiserver, fleet.skein.dev/install: skein}
    spec:
      serviceAccountName: skein-apiserver
      # A request may take a minute, and the store is closed after the last.
      terminationGracePeriodSeconds: 75
      {{- template "skein.priority" . }}
      {{- template "skein.pod" . }}
      {{- if $external }}
      {{- template "skein.apart" "skein-apiserver" }}
      {{- end }}
      containers:
        - name: apiserver
          {{- template "skein.container" . }}
          args:
            - apiserver
            {{- template "skein.serverArgs" . }}
          resources: {{ toJson .Values.apiserver.resources }}
          ports:
            - {name: https, containerPort: 8443}
          # A large store takes minutes to load.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          # A restart does not mend etcd.
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: "/livez?exclude=etcd"}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if $external }}
          # The server keeps serving until the host has learned that the pod is terminating.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          volumeMounts:
            {{- if not $external }}
            - {name: data, mountPath: /var/lib/skein}
            {{- end }}
            {{- template "skein.serverMounts" . }}
      volumes:
        {{- if not $external }}
        - name: data
          persistentVolumeClaim: {claimName: skein-data}
        {{- end }}
        {{- template "skein.serverVolumes" . }}
{{- if $external }}
{{- template "skein.budget" "skein-apiserver" }}
{{- end }}
