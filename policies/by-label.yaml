# Every member whose Cluster is labelled environment=production.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: by-label
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: by-label
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels: {environment: production}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: by-label
spec:
  replicas: 1
  selector:
    matchLabels: {app: by-label}
  template:
    metadata:
      labels: {app: by-label}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
