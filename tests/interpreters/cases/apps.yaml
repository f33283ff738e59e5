workload:
  apiVersion: apps/v1
  kind: Deployment
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers: [{name: web, image: nginx, resources: {requests: {cpu: 250m}, limits: {memory: 1Gi}}}]
cases:
- it: counts a limit where there is no request
  replicas: {replicas: 3, cpu: 250m, memory: 1Gi}
  components: {}
  images: [/spec/template/spec/containers/0/image]
- it: counts sidecars and the largest init container
  with:
    spec:
      template:
        spec:
          initContainers:
          - {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m, memory: 1Gi}}}
          - {name: migrate, resources: {requests: {cpu: 2}}}
  replicas: {replicas: 3, cpu: 2100m, memory: 2Gi}
- it: has one replica by default
  with: {spec: {replicas: null}}
  replicas: {replicas: 1, cpu: 250m, memory: 1Gi}
- it: is refused with a count in words
  with: {spec: {replicas: three}}
  refused: spec.replicas
- it: names every kind of dependency once
  with:
    spec:
      template:
        spec:
          serviceAccountName: runner
          imagePullSecrets: [{name: pull}]
          initContainers: [{name: init, envFrom: [{configMapRef: {name: env}}, {secretRef: {name: keys}}]}]
          containers: [{name: web, env: [{name: A, valueFrom: {secretKeyRef: {name: keys, key: a}}}]}]
          volumes:
          - {name: a, persistentVolumeClaim: {claimName: data}}
          - {name: b, projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {secret: {name: tls}}]}}
          - {name: c, csi: {driver: d, nodePublishSecretRef: {name: csi}}}
  dependencies:
    [ConfigMap/env, PersistentVolumeClaim/data, Secret/csi, Secret/keys, Secret/pull, Secret/tls, ServiceAccount/runner]
- it: takes its share
  share: 0
  revise: {spec: {replicas: 0}}
- it: undoes a member's scaling
  observed: {spec: {replicas: 9}}
  retain: {}
- it: keeps a member's scaling under retain-replicas
  with: {metadata: {labels: {resourcetemplate.karmada.io/retain-replicas: "true"}}}
  observed: {spec: {replicas: 9}}
  retain: {spec: {replicas: 9}}
- it: is healthy when rolled out
  with: {status: {observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3}}
  health: Healthy
- it: is not healthy on an old generation's counts
  with: {status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, availableReplicas: 3}}
  health: Unhealthy
- it: is not healthy while an old pod remains
  with: {status: {observedGeneration: 2, replicas: 4, updatedReplicas: 3, availableReplicas: 4}}
  health: Unhealthy
- it: adds up its members
  reports:
  - &ready
    status:
      {replicas: 3, updatedReplicas: 3, readyReplicas: 3, availableReplicas: 3, conditions: &fine [
        {type: Available, status: "True", lastUpdateTime: &t 2026-01-01T00:00:00Z, lastTransitionTime: *t},
        {type: Progressing, status: "True", lastUpdateTime: *t, lastTransitionTime: *t}]}
  - *ready
  aggregate:
    {observedGeneration: 2, replicas: 6, updatedReplicas: 6, readyReplicas: 6, availableReplicas: 6, conditions: *fine}
- it: stays on the old generation while a member does
  with: {status: {observedGeneration: 1, conditions: *fine}}
  reports: [*ready, {<<: *ready, current: false}]
  aggregate:
    observedGeneration: 1
    replicas: 6
    updatedReplicas: 3
    readyReplicas: 6
    availableReplicas: 6
    conditions:
    - &waiting
      type: Available
      status: Unknown
      reason: WaitingForMembers
      message: waiting for member2
      lastUpdateTime: *t
      lastTransitionTime: *t
    - {<<: *waiting, type: Progressing}
- it: does not let one duplicate's pods pass for all
  reports:
  - *ready
  - health: Unhealthy
    status:
      conditions:
      - {type: Available, status: "False", message: no pods, lastTransitionTime: *t}
      - {type: Progressing, status: "True", reason: ReplicaSetUpdated, lastTransitionTime: *t}
  aggregate:
    replicas: 3
    updatedReplicas: 3
    readyReplicas: 3
    availableReplicas: 3
    conditions:
    - {type: Available, status: "False", message: "member2: no pods", lastUpdateTime: *t, lastTransitionTime: *t}
    - {type: Progressing, status: "True", reason: ReplicaSetUpdated, lastUpdateTime: *t, lastTransitionTime: *t}
- it: knows its pods
  pod:
    labels: {pod-template-hash: 5d8f}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: app-5d8f}]
  pod_owner: [app, ""]
---
workload:
  apiVersion: apps/v1
  kind: ReplicaSet
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: nginx}]}}
cases:
- it: is healthy with all its pods available
  with: {status: {observedGeneration: 2, replicas: 2, availableReplicas: 2}}
  health: Healthy
- it: adds up its members
  reports: [{status: {replicas: 1, readyReplicas: 1}}, {status: {replicas: 1}}]
  aggregate: {observedGeneration: 2, replicas: 2, readyReplicas: 1}
---
workload:
  apiVersion: apps/v1
  kind: StatefulSet
  spec:
    replicas: 3
    selector: {matchLabels: {app: db}}
    template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: postgres}]}}
cases:
- it: leaves templated claims to each member
  with:
    spec:
      volumeClaimTemplates: [{metadata: {name: data}}]
      template:
        spec:
          volumes:
          - {name: data, persistentVolumeClaim: {claimName: replaced}}
          - {name: other, persistentVolumeClaim: {claimName: shared}}
  dependencies: [PersistentVolumeClaim/shared]
- it: is healthy when updated down to its partition
  with:
    spec: {updateStrategy: {rollingUpdate: {partition: 2}}}
    status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1}
  health: Healthy
- it: is not healthy in the middle of an update
  with: {status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1}}
  health: Unhealthy
- it: shows the revisions of a member that is still updating
  reports:
  - status: {replicas: 2, readyReplicas: 2, updatedReplicas: 2, currentRevision: b, updateRevision: b}
  - {health: Unhealthy, status: {replicas: 1, readyReplicas: 1, currentRevision: a, updateRevision: b}}
  aggregate:
    observedGeneration: 2
    replicas: 3
    readyReplicas: 3
    updatedReplicas: 2
    availableReplicas: 0
    currentRevision: a
    updateRevision: b
---
workload:
  apiVersion: apps/v1
  kind: DaemonSet
  spec:
    selector: {matchLabels: {app: agent}}
    template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: agent}]}}
cases:
- it: has no replicas to divide, and leaves the hub's counter behind
  with: {metadata: {annotations: {deprecated.daemonset.template.generation: "4"}}}
  replicas: null
  portable: {metadata: {annotations: null}}
- it: is not healthy until every node has the new pod
  with: {status: {observedGeneration: 2, desiredNumberScheduled: 4, updatedNumberScheduled: 3, numberAvailable: 4}}
  health: Unhealthy
- it: leaves out the pods of a member that cannot be reached
  reports:
  - status: &four {desiredNumberScheduled: 4, currentNumberScheduled: 4, numberReady: 4, numberAvailable: 4}
  - {status: *four, current: false, health: Unknown}
  aggregate: {<<: *four, numberMisscheduled: 0}
