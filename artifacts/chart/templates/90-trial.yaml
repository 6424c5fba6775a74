{{- /*
Before an upgrade changes anything, this pod shows that the host can pull and run the image, that the image knows the flags, and that
the Secrets and the priority class are there. With --help a program parses its flags and exits. `skein init` runs this hook as Helm does.
*/ -}}
{{- template "skein.features" . }}
{{- if dig "status" "replicas" 0 (lookup "apps/v1" "Deployment" "skein-system" "skein-apiserver") }}
apiVersion: v1
kind: Pod
metadata:
  name: skein-trial
  namespace: skein-system
  labels: {app.kubernetes.io/name: skein-trial, fleet.skein.dev/install: skein}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 0
      {{- if lookup "v1" "ServiceAccount" "skein-system" "skein-apiserver" }}
      serviceAccountName: skein-apiserver
      {{- end }}
      automountServiceAccountToken: false
      {{- /* The chart's own class may not exist yet. */}}
      {{- with .Values.priorityClassName }}{{ if ne . "skein-critical" }}
      priorityClassName: {{ toJson . }}
      {{- end }}{{ end }}
      {{- template "skein.pod" . }}
      # On the server's node, the image is pulled before the old server ends.
      affinity:
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: skein-apiserver}
      containers:
        - name: apiserver
          {{- template "skein.container" . }}
          args:
            - apiserver
            - --help
            {{- template "skein.serverArgs" . }}
          {{- template "skein.trialResources" .Values.apiserver }}
          volumeMounts:
            {{- template "skein.serverMounts" . }}
        - name: controller
          {{- template "skein.container" . }}
          args:
            - controller
            - --help
            {{- template "skein.controllerArgs" . }}
          {{- template "skein.trialResources" .Values.controller }}
          volumeMounts:
            {{- template "skein.controllerMounts" . }}
      volumes:
        {{- template "skein.serverVolumes" . }}
        {{- template "skein.controllerVolumes" . }}
{{- end }}

{{- /* It requests nothing, so that it fits beside the old pods. */ -}}
{{- define "skein.trialResources" }}
          resources:
            requests: {cpu: "0", memory: "0"}
            limits: {{ dig "resources" "limits" dict . | toJson }}
{{- end }}
