{{- $metadata := include "federation.metadata" (list . "federation-hub") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "federation.selector" (list . "federation-hub") | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- $hub := printf `job="federation-hub", namespace="%s"` .Release.Namespace }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  groups:
    - name: federation
      rules:
        - alert: FederationHasNoLeader
          expr: absent(federation_leader{ {{- $hub -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No hub controller leads. Running workloads go on, but nothing is placed or reported.
        - alert: FederationMemberNotReady
          expr: max by (member) (federation_member_ready{ {{- $hub -}} }) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: {{ "The member {{ $labels.member }} takes no workloads. Its Ready condition says why." | quote }}
        - alert: FederationReconcilesFail
          expr: sum by (queue) (rate(federation_reconcile_failures_total{ {{- $hub -}} }[10m])) > 0.02
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: {{ "Work in the queue {{ $labels.queue }} keeps failing. The hub's log says why." | quote }}
        - alert: FederationFallsBehind
          expr: max by (queue) (min_over_time(federation_queue_depth{ {{- $hub -}} }[10m])) > 100
          labels: {severity: warning}
          annotations:
            summary: {{ "The queue {{ $labels.queue }} has held over 100 items for ten minutes." | quote }}
        - alert: FederationWorkloadsWait
          expr: max(min_over_time(federation_workloads_queued{ {{- $hub -}} }[1h])) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: Workloads have been waiting for room for an hour.
{{- end }}
{{- if .Values.monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "federation.metadata" (list . "federation-grafana") | nindent 2 }}
    grafana_dashboard: "1"
data:
  federation.json: {{ .Files.Get "dashboards/federation.json" | quote }}
{{- end }}
