{{- $self := list . "federation-hub" -}}
{{- $operator := merge (dict "imagePullPolicy" .Values.image.pullPolicy) .Values.operator -}}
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
  replicas: {{ .Values.hub.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "federation.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "federation.labels" $self | nindent 8 }}
    spec:
      serviceAccountName: federation-hub
      {{- include "federation.pod" (list . .Values.hub) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "federation.selector" $self | nindent 14 }}
      containers:
        - name: hub
          {{- include "federation.container" . | nindent 10 }}
          args:
            - hub
            - --listen=0.0.0.0:8080
            - --namespace={{ .Release.Namespace }}
            - --hub-kind={{ .Values.hub.kind }}
            - --install-crds
            - {{ printf "--operator-image=%s" (include "federation.image" .) | quote }}
            - {{ printf "--operator-pods=%s" (toJson $operator) | quote }}
            {{- range .Values.hub.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          {{- include "federation.probes" (dict "port" "http" "live" "/healthz" "ready" "/readyz") | nindent 10 }}
          resources: {{ toJson .Values.hub.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- include "federation.mounts" . | nindent 12 }}
      volumes:
        {{- include "federation.volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
spec:
  selector:
    {{- include "federation.selector" $self | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "federation.selector" $self | nindent 6 }}
