{{- if .Values.dashboard.enabled }}
{{- $self := list . "federation-dashboard" }}
{{- $tls := .Values.dashboard.tlsSecret }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
automountServiceAccountToken: {{ eq (include "federation.server" .) "here" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "federation.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "federation.labels" $self | nindent 8 }}
    spec:
      serviceAccountName: federation-dashboard
      {{- include "federation.pod" (list . .Values.dashboard) | nindent 6 }}
      containers:
        - name: dashboard
          {{- include "federation.container" . | nindent 10 }}
          args:
            - dashboard
            - --listen=0.0.0.0:8080
            - --hub-namespace={{ .Release.Namespace }}
            {{- if $tls }}
            - --tls-cert-file=/etc/federation/tls/tls.crt
            - --tls-key-file=/etc/federation/tls/tls.key
            {{- end }}
          ports:
            - {name: web, containerPort: 8080}
          {{- $scheme := ternary "HTTP" "HTTPS" (empty $tls) }}
          {{- include "federation.probes" (dict "port" "web" "scheme" $scheme "live" "/healthz" "ready" "/readyz") | nindent 10 }}
          resources: {{ toJson .Values.dashboard.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- include "federation.mounts" . | nindent 12 }}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/federation/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- include "federation.volumes" . | nindent 8 }}
        {{- if $tls }}
        - {name: tls, secret: {secretName: {{ quote $tls }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "federation.selector" $self | nindent 4 }}
  ports:
    - {name: web, port: 8080, targetPort: web}
{{- end }}
