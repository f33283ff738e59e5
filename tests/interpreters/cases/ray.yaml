workload:
  apiVersion: ray.io/v1
  kind: RayCluster
  spec:
    headGroupSpec: {template: &pod {spec: {containers: [&ray {name: ray, image: ray, resources: {limits: {cpu: 1}}}]}}}
    workerGroupSpecs: [&group {groupName: cpu, replicas: 4, minReplicas: 2, maxReplicas: 8, template: *pod}]
cases:
- it: has a head and its groups
  components: {ray-head: &head {replicas: 1, cpu: "1"}, cpu: {replicas: 4, cpu: "1", divisible: true}}
  images:
  - /spec/headGroupSpec/template/spec/containers/0/image
  - /spec/workerGroupSpecs/0/template/spec/containers/0/image
- it: counts its autoscaler
  with: {spec: {enableInTreeAutoscaling: true}}
  components:
    ray-head: {replicas: 1, cpu: 1500m, memory: 512Mi}
    cpu: {replicas: 4, cpu: "1", divisible: true, elastic: true, max_replicas: 8}
  observed: &scaled {spec: {workerGroupSpecs: [{<<: *group, replicas: 7}]}}
  retain: *scaled
- it: keeps the hosts of a replica together
  with: {spec: {workerGroupSpecs: [{<<: *group, replicas: 1, numOfHosts: 4}]}}
  components: {ray-head: *head, cpu: {replicas: 8, cpu: "1"}}
- it: needs the password of its store
  with: {spec: {gcsFaultToleranceOptions: {redisPassword: {valueFrom: {secretKeyRef: {name: redis}}}}}}
  dependencies: [Secret/redis]
- it: shares its bounds among its parts
  layout: [{ray-head: 1, cpu: 2}, {ray-head: 1, cpu: 2}]
  part: 1
  split:
    spec:
      headGroupSpec:
        template: &told
          spec:
            containers:
            - <<: *ray
              env:
              - {name: FEDERATION_PART_INDEX, value: "1"}
              - {name: FEDERATION_PART_COUNT, value: "2"}
              - {name: FEDERATION_PART_SHARE, value: "2"}
              - {name: FEDERATION_PART_OFFSET, value: "2"}
              - {name: FEDERATION_PART_TOTAL, value: "4"}
      workerGroupSpecs: [{groupName: cpu, replicas: 2, minReplicas: 1, maxReplicas: 4, template: *told}]
- it: is not healthy with its head down
  with: {status: {state: ready, conditions: [{type: HeadPodReady, status: "False"}]}}
  health: Unhealthy
- it: adds up workers and resources
  reports: [&ready {status: {state: ready, readyWorkerReplicas: 2, desiredCPU: 1500m, desiredMemory: 1Gi}}, *ready]
  aggregate: {observedGeneration: 2, state: ready, readyWorkerReplicas: 4, desiredCPU: "3", desiredMemory: 2Gi}
- it: knows its head
  pod: {labels: {ray.io/cluster: app, ray.io/node-type: head, ray.io/group: headgroup}}
  pod_owner: [app, ray-head]
---
workload:
  apiVersion: ray.io/v1
  kind: RayJob
  spec: {rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: ray, resources: {limits: {cpu: 1}}}]}}}}}
cases:
- it: counts its submitter
  components: {ray-head: {replicas: 1, cpu: "1"}, ray-submitter: {replicas: 1, cpu: 500m, memory: 200Mi}}
  portable:
    spec: {rayClusterSpec: {headGroupSpec: {template: {metadata: {labels: {kube-federation.dev/ray-job: app}}}}}}
- it: has no submitter over HTTP
  with: {spec: {submissionMode: HTTPMode}}
  components: {ray-head: {replicas: 1, cpu: "1"}}
- it: has not ended while it may retry
  with: {status: {jobStatus: FAILED, jobDeploymentStatus: Retrying}}
  outcome: null
  health: Healthy
- it: runs until its last copy ends
  reports:
  - &done {status: {jobStatus: SUCCEEDED, jobDeploymentStatus: Complete, succeeded: 1, endTime: &t 2026-01-01T00:00:00Z}}
  - &running {status: {jobStatus: RUNNING, jobDeploymentStatus: Running}}
  aggregate: {jobStatus: RUNNING, jobDeploymentStatus: Running, succeeded: 1, failed: 0}
- it: fails when a copy is lost
  reports: [*done, {<<: *running, lost: true, message: gone}]
  aggregate: {jobStatus: FAILED, jobDeploymentStatus: Failed, message: "member2: gone", endTime: *t, succeeded: 1, failed: 0}
