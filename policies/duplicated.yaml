# Each named member runs both replicas. Duplicated is the default.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: duplicated
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: duplicated
  placement:
    clusterAffinity:
      clusterNames: [member1, member2]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: duplicated
spec:
  replicas: 2
  selector:
    matchLabels: {app: duplicated}
  template:
    metadata:
      labels: {app: duplicated}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
