{{- if .Values.dedicated.enabled }}
{{- $self := list . "federation-apiserver" }}
{{- $values := .Values.dedicated }}
# One pod, so that etcd listens on its loopback alone.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  serviceName: federation-apiserver
  podManagementPolicy: Parallel # Otherwise a pod that cannot start blocks the upgrade that would mend it.
  selector:
    matchLabels:
      {{- include "federation.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- /* Without the chart's version, which would restart it at every upgrade. */}}
        {{- include "federation.selector" $self | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "federation.pod" (list . $values) | nindent 6 }}
      containers:
        - name: kube-apiserver
          image: {{ printf "%s/kube-apiserver:%s" $values.registry $values.kubernetesVersion | quote }}
          command: [kube-apiserver]
          args:
            - --bind-address=0.0.0.0
            - --advertise-address=$(POD_IP)
            - --secure-port=6443
            - --endpoint-reconciler-type=none
            - --etcd-servers=http://127.0.0.1:2379
            - --tls-cert-file=/etc/federation/pki/tls.crt
            - --tls-private-key-file=/etc/federation/pki/tls.key
            - --token-auth-file=/etc/federation/pki/tokens.csv
            - --authorization-mode=RBAC
            - --service-account-issuer=https://federation-apiserver.{{ .Release.Namespace }}.svc
            - --service-account-key-file=/etc/federation/pki/accounts.key
            - --service-account-signing-key-file=/etc/federation/pki/accounts.key
            - --service-cluster-ip-range=10.96.0.0/16
            - --allow-privileged=true
            # These act on what runs, or wait for controllers that are not here. Members apply their own.
            - --disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection,ResourceQuota
            - --profiling=false
            - --shutdown-watch-termination-grace-period=2s
            {{- range $values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: https, containerPort: 6443}
          {{- include "federation.probes" (dict "port" "https" "scheme" "HTTPS" "live" "/livez?exclude=etcd" "ready" "/readyz") | nindent 10 }}
          resources: {{ toJson $values.resources.apiServer }}
          {{- /* The image's program has this capability set on its file, and does not start without it. */}}
          {{- include "federation.restricted" (list "NET_BIND_SERVICE") | nindent 10 }}
          volumeMounts:
            - {name: pki, mountPath: /etc/federation/pki, readOnly: true}
        - name: etcd
          image: {{ printf "%s/etcd:%s" $values.registry $values.etcdVersion | quote }}
          command: [etcd]
          args:
            - --data-dir=/var/lib/etcd/data
            - --listen-client-urls=http://127.0.0.1:2379
            - --advertise-client-urls=http://127.0.0.1:2379
            - --listen-peer-urls=http://127.0.0.1:2380
            - --initial-advertise-peer-urls=http://127.0.0.1:2380
            - --initial-cluster=default=http://127.0.0.1:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
          {{- include "federation.probes" (dict "port" 2381 "live" "/health?exclude=NOSPACE&serializable=true" "ready" "/health?exclude=NOSPACE") | nindent 10 }}
          resources: {{ toJson $values.resources.etcd }}
          {{- include "federation.restricted" list | nindent 10 }}
          volumeMounts:
            - {name: etcd, mountPath: /var/lib/etcd}
        - name: kube-controller-manager
          image: {{ printf "%s/kube-controller-manager:%s" $values.registry $values.kubernetesVersion | quote }}
          command: [kube-controller-manager]
          args:
            - --kubeconfig=/etc/federation/manager/kubeconfig
            # No workload controller, so nothing runs here.
            - --controllers=garbage-collector-controller,namespace-controller,serviceaccount-controller,serviceaccount-token-controller,clusterrole-aggregation-controller
            - --service-account-private-key-file=/etc/federation/credential/accounts.key
            - --root-ca-file=/etc/federation/credential/ca.crt
            - --leader-elect=false
            - --secure-port=0
            - --kube-api-qps=200
            - --kube-api-burst=400
          resources: {{ toJson $values.resources.controllerManager }}
          {{- include "federation.restricted" list | nindent 10 }}
          volumeMounts:
            - {name: manager-kubeconfig, mountPath: /etc/federation/manager, readOnly: true}
            - {name: manager-credential, mountPath: /etc/federation/credential, readOnly: true}
      volumes:
        - name: pki
          secret:
            secretName: federation-pki
            items:
              {{- range list "tls.crt" "tls.key" "tokens.csv" "accounts.key" }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        - name: manager-kubeconfig
          configMap:
            name: federation-kubeconfigs
            items: [{key: manager, path: kubeconfig}]
        - name: manager-credential
          secret:
            secretName: federation-pki
            items: [{key: ca.crt, path: ca.crt}, {key: manager.token, path: token}, {key: accounts.key, path: accounts.key}]
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: etcd
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $values.storage.size }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "federation.metadata" $self | nindent 2 }}
spec:
  type: {{ $values.serviceType }}
  selector:
    {{- include "federation.selector" $self | nindent 4 }}
  ports:
    - {name: https, port: 6443, targetPort: https}
{{- end }}
