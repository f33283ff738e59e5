{{/* A role with its binding. Takes the root, the kind of role, the ServiceAccount's name, and the rules. */}}
{{- define "federation.grant" -}}
{{- $metadata := include "federation.metadata" (list .root .name) | fromYaml }}
{{- if eq .kind "ClusterRole" }}{{ $metadata = omit $metadata "namespace" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include .rules .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ quote .root.Release.Namespace }}, name: {{ .name }}}
{{- end }}

{{- define "federation.rules.hub" -}}
# A policy may select any kind, and the hub writes nothing to a workload but its status.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: ["*"]
  resources: ["*/status", "*/finalizers"]
  verbs: [update]
- apiGroups: [work.karmada.io]
  resources: [resourcebindings, clusterresourcebindings]
  verbs: [create, update, patch, delete]
- apiGroups: [cluster.karmada.io]
  resources: [clusters]
  verbs: [patch]
# A policy that was exported from Karmada has Karmada's finalizer.
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies, clusterpropagationpolicies]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# What has a time-to-live.
- apiGroups: [apps.karmada.io, batch, batch.volcano.sh, jobset.x-k8s.io, kubeflow.org, spark.apache.org, sparkoperator.k8s.io]
  resources: [workloadrebalancers, jobs, jobsets, mpijobs, pytorchjobs, tfjobs, sparkapplications]
  verbs: [delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
    {{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
    - {{ base $path | trimSuffix ".yaml" }}
    {{- end }}
    - sparkapplications.sparkoperator.k8s.io
    - scheduledsparkapplications.sparkoperator.k8s.io
    - sparkapplications.spark.apache.org
  verbs: [create, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [federation-policies]
  verbs: [create, patch]
{{- with .Values.hub.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "federation.rules.hub.own" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, update]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [federation-identity]
  verbs: [create, patch]
{{- end }}

{{- define "federation.rules.dashboard" -}}
- apiGroups: [cluster.karmada.io, policy.karmada.io, work.karmada.io]
  resources: [clusters, propagationpolicies, clusterpropagationpolicies, resourcebindings, clusterresourcebindings]
  verbs: [list, watch]
{{- end }}

{{- define "federation.rules.dashboard.own" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch]
{{- end }}

{{- if eq (include "federation.server" .) "here" }}
{{- range ternary (list "hub" "dashboard") (list "hub") .Values.dashboard.enabled }}
{{- $common := dict "root" $ "name" (print "federation-" .) }}
{{ include "federation.grant" (merge (dict "kind" "ClusterRole" "rules" (print "federation.rules." .)) $common) }}
{{ include "federation.grant" (merge (dict "kind" "Role" "rules" (print "federation.rules." . ".own")) $common) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-view
  labels:
    {{- include "federation.labels" (list . "federation-view") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [policy.karmada.io, work.karmada.io]
    resources: [propagationpolicies, federatedresourcequotas, resourcebindings]
    verbs: [get, list, watch]
---
# It is not part of `edit`: whoever has it can run pods in the same namespace of every member.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: federation-author
  labels:
    {{- include "federation.labels" (list . "federation-author") | nindent 4 }}
rules:
  - apiGroups: [policy.karmada.io, spark.apache.org, sparkoperator.k8s.io]
    resources: [propagationpolicies, overridepolicies, sparkapplications, scheduledsparkapplications]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [work.karmada.io]
    resources: [resourcebindings]
    verbs: [get, list, watch]
{{- end }}
