{{- /* The flags and Secrets of each process, which its Deployment and the trial pod share. The blocks are indented as in a Deployment. */ -}}

{{- define "skein.serverArgs" }}
            {{- if .Values.etcd.servers }}
            {{- range .Values.etcd.servers }}
            - {{ printf "--etcd-servers=%s" . | toJson }}
            {{- end }}
            - --etcd-cafile=/etc/skein/etcd/ca.crt
            - --etcd-certfile=/etc/skein/etcd/tls.crt
            - --etcd-keyfile=/etc/skein/etcd/tls.key
            {{- if .Values.etcd.dedicated }}
            - --etcd-dedicated
            {{- end }}
            {{- else }}
            - --data-dir=/var/lib/skein
            {{- end }}
            {{- if .Values.encryptionSecret }}
            - --encryption-provider-config=/etc/skein/encryption/config.yaml
            {{- end }}
            {{- template "skein.auditArgs" .Values.audit }}
            {{- range .Values.apiserver.args }}
            - {{ toJson . }}
            {{- end }}
{{- end }}

{{- define "skein.serverMounts" }}
            {{- if .Values.etcd.servers }}
            - {name: etcd, mountPath: /etc/skein/etcd, readOnly: true}
            {{- end }}
            {{- if .Values.encryptionSecret }}
            - {name: encryption, mountPath: /etc/skein/encryption, readOnly: true}
            {{- end }}
            {{- template "skein.auditMounts" .Values.audit }}
{{- end }}

{{- define "skein.serverVolumes" }}
        {{- template "skein.auditVolumes" .Values.audit }}
        {{- if .Values.etcd.servers }}
        - name: etcd
          secret:
            secretName: {{ required "etcd.secret: name a Secret in skein-system with etcd's ca.crt, and a client's tls.crt and tls.key" .Values.etcd.secret | toJson }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.encryptionSecret }}
        - name: encryption
          secret:
            secretName: {{ toJson . }}
            defaultMode: 288 # 0440
        {{- end }}
{{- end }}

{{- define "skein.controllerArgs" }}
            - --pull={{ .features.pull }}
            - {{ join "," .features.hostKinds | print "--host-kinds=" | toJson }}
            {{- if .Values.controller.metricsSecret }}
            - --metrics-cert-dir=/etc/skein/metrics
            {{- end }}
            {{- range .Values.controller.args }}
            - {{ toJson . }}
            {{- end }}
{{- end }}

{{- define "skein.controllerMounts" }}
            {{- if .Values.controller.metricsSecret }}
            - {name: metrics, mountPath: /etc/skein/metrics, readOnly: true}
            {{- end }}
{{- end }}

{{- define "skein.controllerVolumes" }}
        {{- with .Values.controller.metricsSecret }}
        - name: metrics
          secret:
            secretName: {{ toJson . }}
            defaultMode: 288 # 0440
        {{- end }}
{{- end }}
