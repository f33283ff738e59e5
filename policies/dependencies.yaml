# The ConfigMap has no policy of its own. It follows the workload that names it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  GREETING: hello
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: dependencies
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: dependencies
  propagateDeps: true
  placement:
    clusterAffinity:
      clusterNames: [member1]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dependencies
spec:
  replicas: 1
  selector:
    matchLabels: {app: dependencies}
  template:
    metadata:
      labels: {app: dependencies}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
          envFrom:
            - configMapRef: {name: greeting}
