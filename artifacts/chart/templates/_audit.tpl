{{- /* The API server's audit settings, from the values' section audit. Each block is indented for the one place where it is used. */ -}}

{{- define "skein.auditArgs" }}
            {{- with . }}
            {{- if .log }}
            - --audit-log-path=-
            {{- end }}
            {{- if .policySecret }}
            - --audit-policy-file=/etc/skein/audit-policy/policy.yaml
            {{- end }}
            {{- if .webhookSecret }}
            - --audit-webhook-config-file=/etc/skein/audit-webhook/kubeconfig
            {{- end }}
            {{- end }}
{{- end }}

{{- define "skein.auditMounts" }}
            {{- with . }}
            {{- if .policySecret }}
            - {name: audit-policy, mountPath: /etc/skein/audit-policy, readOnly: true}
            {{- end }}
            {{- if .webhookSecret }}
            - {name: audit-webhook, mountPath: /etc/skein/audit-webhook, readOnly: true}
            {{- end }}
            {{- end }}
{{- end }}

{{- define "skein.auditVolumes" }}
        {{- with . }}
        {{- with .policySecret }}
        - name: audit-policy
          secret: {secretName: {{ toJson . }}, defaultMode: 288} # 0440
        {{- end }}
        {{- with .webhookSecret }}
        - name: audit-webhook
          secret: {secretName: {{ toJson . }}, defaultMode: 288} # 0440
        {{- end }}
        {{- end }}
{{- end }}
