{{/* "here", "dedicated" or "external": where the hub's API server is. */}}
{{- define "federation.server" -}}
{{- if and .Values.dedicated.enabled .Values.external.kubeconfigSecret -}}
{{- fail "Set dedicated.enabled or external.kubeconfigSecret, not both." -}}
{{- end -}}
{{- if .Values.dedicated.enabled }}dedicated{{ else if .Values.external.kubeconfigSecret }}external{{ else }}here{{ end -}}
{{- end }}

{{- define "federation.image" -}}
{{- if contains ":" (base .Values.image.repository) -}}
{{- fail "image.repository must end with the image's name. Give its tag, or TAG@DIGEST, in image.tag." -}}
{{- end -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Takes the root and an object's name. */}}
{{- define "federation.labels" -}}
{{- $root := first . -}}
{{ include "federation.selector" . }}
app.kubernetes.io/part-of: federation
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "federation.selector" -}}
app.kubernetes.io/name: {{ last . }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- end }}

{{- define "federation.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "federation.labels" . | nindent 2 }}
{{- end }}

{{/* What every pod's spec has. Takes the root and the pod's values. */}}
{{- define "federation.pod" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the capabilities to keep. */}}
{{- define "federation.restricted" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- with . }}
    add: {{ toJson . }}
    {{- end }}
{{- end }}

{{/* Takes a port, a scheme, and the paths for liveness and readiness. */}}
{{- define "federation.probes" -}}
{{- $get := dict "port" .port "scheme" (.scheme | default "HTTP") -}}
startupProbe:
  httpGet: {{ merge (dict "path" .live) $get | toJson }}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
livenessProbe:
  httpGet: {{ merge (dict "path" .live) $get | toJson }}
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {{ merge (dict "path" .ready) $get | toJson }}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/* The next three give a container of this project's image its way to the hub's API server. */}}
{{- define "federation.container" -}}
image: {{ include "federation.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "federation.restricted" list }}
{{- if ne (include "federation.server" .) "here" }}
env:
  - {name: KUBECONFIG, value: /etc/federation/hub/kubeconfig}
{{- end }}
{{- end }}

{{- define "federation.mounts" -}}
- {name: tmp, mountPath: /tmp}
{{- if ne (include "federation.server" .) "here" }}
- {name: kubeconfig, mountPath: /etc/federation/hub, readOnly: true}
{{- end }}
{{- if .Values.dedicated.enabled }}
- {name: credential, mountPath: /etc/federation/credential, readOnly: true}
{{- end }}
{{- end }}

{{- define "federation.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- if .Values.dedicated.enabled }}
- name: kubeconfig
  configMap:
    name: federation-kubeconfigs
    items: [{key: hub, path: kubeconfig}]
- name: credential
  secret:
    secretName: federation-pki
    items: [{key: ca.crt, path: ca.crt}, {key: hub.token, path: token}]
{{- else if .Values.external.kubeconfigSecret }}
- name: kubeconfig
  secret:
    secretName: {{ .Values.external.kubeconfigSecret | quote }}
{{- end }}
{{- end }}
