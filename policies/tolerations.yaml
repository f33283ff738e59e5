# Uses member2 even while it has the taint dedicated=batch:NoSchedule, which keeps other workloads away.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: tolerations
spec:
  resourceSelectors:
    - apiVersion: apps/v1
      kind: Deployment
      name: tolerations
  placement:
    clusterAffinity:
      clusterNames: [member2]
    clusterTolerations:
      - {key: dedicated, operator: Equal, value: batch, effect: NoSchedule}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tolerations
spec:
  replicas: 1
  selector:
    matchLabels: {app: tolerations}
  template:
    metadata:
      labels: {app: tolerations}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          resources:
            requests: {cpu: 100m}
