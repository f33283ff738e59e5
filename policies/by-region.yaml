# Every member in the region eu-west. The keys provider and zone work alike.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: by-region
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: by-region
  placement:
    clusterAffinity:
      fieldSelector:
        matchExpressions:
          - {key: region, operator: In, values: [eu-west]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: by-region
spec:
  replicas: 1
  selector:
    matchLabels: {app: by-region}
  template:
    metadata:
      labels: {app: by-region}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
