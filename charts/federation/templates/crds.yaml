{{- /*
Templates, since Helm never upgrades a chart's crds folder. On any other API server, and for CRDs that
`federation init` made, the hub controller does the same when it starts. It alone installs Spark's CRDs, which
may be another operator's: `helm template` could not tell.
*/ -}}
{{- if eq (include "federation.server" .) "here" }}
{{- $karmada := "Karmada is installed on this cluster, and the two cannot share a hub. Set dedicated.enabled=true, or use another cluster." }}
{{- if dig "spec" "service" "" (lookup "apiregistration.k8s.io/v1" "APIService" "" "v1alpha1.cluster.karmada.io") }}
{{- fail $karmada }}
{{- end }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $found := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $labels := dig "metadata" "labels" dict $found }}
{{- $foreign := and $found (not (hasKey $labels "kube-federation.dev/crd")) }}
{{- if $foreign }}
{{- fail (printf "%s is Karmada's own CRD. %s" $crd.metadata.name $karmada) }}
{{- end }}
{{- if or (not $found) (eq (get $labels "app.kubernetes.io/managed-by") "Helm") }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
{{- end }}
