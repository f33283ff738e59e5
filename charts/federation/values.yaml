# The hub, the dashboard and the members' operators all run this image. Build it from the Dockerfile.
image:
  repository: kube-federation
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

hub:
  replicas: 2 # One leads, and the others stand by.
  # Whether the hub's cluster runs Deployments and Jobs itself: ordinary, dedicated, or auto for "if it has a Node".
  kind: auto
  extraArgs: []
  # More RBAC rules, for a custom kind that has no status subresource (update) or a time-to-live (delete).
  extraRules: []
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# The Spark operator that the hub runs in members. Pull secrets must exist in each member's federation-system.
operator:
  replicas: 1
  extraArgs: []
  imagePullSecrets: []
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

dashboard:
  enabled: true
  tlsSecret: "" # A kubernetes.io/tls Secret. Viewers send their tokens, so set it before exposing the Service.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# By default the hub is the cluster that the chart is installed in. Each of the next two replaces that.

# An API server of the hub's own, where nothing runs, so that every kind can be propagated.
dedicated:
  enabled: false
  registry: registry.k8s.io
  kubernetesVersion: v1.34.3
  etcdVersion: 3.6.5-0
  url: https://127.0.0.1:6443 # Where people reach it, for its certificate and the administrator's kubeconfig.
  serviceType: ClusterIP
  storage:
    size: 8Gi
    className: "" # The cluster's default.
  extraArgs: [] # For kube-apiserver, such as its --oidc-* options.
  resources:
    apiServer:
      requests: {cpu: 500m, memory: 1Gi}
    etcd:
      requests: {cpu: 200m, memory: 256Mi}
    controllerManager:
      requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# An API server that exists already.
external:
  kubeconfigSecret: "" # A Secret in the release's namespace, with an administrator's under the key `kubeconfig`.

# These need the Prometheus Operator, and Grafana's dashboard sidecar.
monitoring:
  serviceMonitor: false
  alerts: false
  grafanaDashboard: false
  labels: {} # For Prometheus to select them by.
