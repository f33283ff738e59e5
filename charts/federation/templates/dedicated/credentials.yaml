{{/* Takes a server's URL, and the rest of the cluster's entry and of the user's. */}}
{{- define "federation.kubeconfig" -}}
apiVersion: v1
kind: Config
current-context: federation
contexts:
  - {name: federation, context: {cluster: federation, user: federation}}
clusters:
  - name: federation
    cluster: {{ merge (dict "server" .server) .cluster | toJson }}
users:
  - name: federation
    user: {{ toJson .user }}
{{- end }}

{{- if .Values.dedicated.enabled }}
{{- /* What an earlier release made is kept. The serving certificate is issued again only for another host. */}}
{{- $pki := dig "data" dict (lookup "v1" "Secret" .Release.Namespace "federation-pki") }}
{{- if not $pki }}
{{- $ca := genCAWithKey "federation" 3650 (genPrivateKey "ecdsa") }}
{{- $pki = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "accounts.key" (genPrivateKey "ecdsa" | b64enc) }}
{{- end }}
{{- $tokens := "" }}
{{- range list "admin" "hub" "manager" }}
{{- $token := get $pki (print . ".token") | b64dec | default (randAlphaNum 48) }}
{{- $_ := set $pki (print . ".token") (b64enc $token) }}
{{- $tokens = printf "%s%s,federation-%s,federation-%s,system:masters\n" $tokens $token . . }}
{{- end }}
{{- $service := printf "federation-apiserver.%s.svc" .Release.Namespace }}
{{- $host := (urlParse .Values.dedicated.url).hostname }}
{{- if or (not (hasKey $pki "tls.crt")) (ne (get $pki "host") (b64enc $host)) }}
{{- $isAddress := regexMatch "^[0-9.]+$|:" $host }}
{{- $addresses := concat (list "127.0.0.1") (ternary (list $host) list $isAddress) | uniq }}
{{- $names := concat (list "federation-apiserver" $service "localhost") (ternary list (list $host) $isAddress) | uniq }}
{{- $ca := buildCustomCert (get $pki "ca.crt") (get $pki "ca.key") }}
{{- $serving := genSignedCertWithKey "federation-apiserver" $addresses $names 3650 $ca (genPrivateKey "ecdsa") }}
{{- $pki = merge (dict "tls.crt" (b64enc $serving.Cert) "tls.key" (b64enc $serving.Key) "host" (b64enc $host)) $pki }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "federation.metadata" (list . "federation-pki") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # As etcd's volume is.
data:
  {{- set $pki "tokens.csv" (b64enc $tokens) | toYaml | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "federation.metadata" (list . "federation-admin") | nindent 2 }}
data:
  {{- $trust := dict "certificate-authority-data" (get $pki "ca.crt") "tls-server-name" "federation-apiserver" }}
  {{- $admin := dict "token" (get $pki "admin.token" | b64dec) }}
  kubeconfig: {{ include "federation.kubeconfig" (dict "server" .Values.dedicated.url "cluster" $trust "user" $admin) | b64enc }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "federation.metadata" (list . "federation-kubeconfigs") | nindent 2 }}
data:
  {{- $files := dict
    "cluster" (dict "certificate-authority" "/etc/federation/credential/ca.crt" "tls-server-name" "federation-apiserver")
    "user" (dict "tokenFile" "/etc/federation/credential/token")
  }}
  hub: |
    {{- include "federation.kubeconfig" (merge (dict "server" (printf "https://%s:6443" $service)) $files) | nindent 4 }}
  manager: |
    {{- include "federation.kubeconfig" (merge (dict "server" "https://127.0.0.1:6443") $files) | nindent 4 }}
{{- end }}
