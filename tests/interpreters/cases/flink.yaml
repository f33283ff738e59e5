workload:
  apiVersion: flink.apache.org/v1beta1
  kind: FlinkDeployment
  spec:
    image: flink:1.20
    serviceAccount: flink
    flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"}
    jobManager: {resource: {cpu: 0.5, memory: 2048m}}
    taskManager: {resource: {cpu: 2, memory: 4g}}
    job: {parallelism: 5}
cases:
- it: reads the JVM's units, and rounds task managers up
  components:
    jobmanager: &manager {replicas: 1, cpu: 500m, memory: 2Gi}
    taskmanager: &workers {replicas: 3, cpu: "2", memory: 4Gi, divisible: true}
  dependencies: [ServiceAccount/flink]
  images: [/spec/image]
- it: reads Kubernetes' units too
  with: {spec: {jobManager: {resource: {memory: 2Gi}}, taskManager: {resource: {memory: 4096 mb}}}}
  components: {jobmanager: *manager, taskmanager: *workers}
- it: prefers replicas to parallelism
  with: {spec: {taskManager: {replicas: 7}}}
  components: {jobmanager: *manager, taskmanager: {<<: *workers, replicas: 7}}
- it: falls back on its configuration, nested or not
  with:
    spec:
      taskManager: null
      flinkConfiguration:
        taskmanager: {memory.process.size: 3g}
        kubernetes.taskmanager.node-selector: "disk:ssd"
        job.autoscaler.enabled: true
  components:
    jobmanager: *manager
    taskmanager: {<<: *workers, memory: 3Gi, elastic: true, node_selector: {disk: ssd}}
- it: adds a template's sidecar
  with: {spec: {podTemplate: {spec: {containers: [{name: logs, resources: {requests: {cpu: 100m}}}]}}}}
  components: {jobmanager: {<<: *manager, cpu: 600m}, taskmanager: {<<: *workers, cpu: 2100m}}
- it: starts a session cluster with no task managers
  with: {spec: {job: null}}
  components: {jobmanager: *manager, taskmanager: {replicas: 0, cpu: "2", memory: 4Gi, elastic: true}}
- it: is refused with a size that Flink cannot read
  with: {spec: {taskManager: {resource: {memory: lots}}}}
  refused: spec.taskManager.resource.memory
- it: is refused with no slots
  with: {spec: {flinkConfiguration: {taskmanager.numberOfTaskSlots: "0"}}}
  refused: spec.flinkConfiguration.taskmanager.numberOfTaskSlots
- it: gives its last part the parallelism that is left
  layout: [{jobmanager: 1, taskmanager: 2}, {jobmanager: 1, taskmanager: 1}]
  part: 1
  split:
    spec:
      job: {parallelism: 1}
      flinkConfiguration:
        containerized.master.env.FEDERATION_PART_INDEX: "1"
        containerized.master.env.FEDERATION_PART_COUNT: "2"
        containerized.master.env.FEDERATION_PART_SHARE: "1"
        containerized.master.env.FEDERATION_PART_OFFSET: "2"
        containerized.master.env.FEDERATION_PART_TOTAL: "3"
        containerized.taskmanager.env.FEDERATION_PART_INDEX: "1"
        containerized.taskmanager.env.FEDERATION_PART_COUNT: "2"
        containerized.taskmanager.env.FEDERATION_PART_SHARE: "1"
        containerized.taskmanager.env.FEDERATION_PART_OFFSET: "2"
        containerized.taskmanager.env.FEDERATION_PART_TOTAL: "3"
- it: does not store its spec again
  with: {status: {jobStatus: {state: RUNNING}, reconciliationStatus: {lastStableSpec: secret}}}
  status: {jobStatus: {state: RUNNING}}
  health: Healthy
- it: has not ended when stopped for an upgrade
  with: {status: {lifecycleState: UPGRADING, jobStatus: {state: FINISHED}}}
  outcome: null
- it: shows its worst copy
  reports:
  - status: {lifecycleState: STABLE, jobStatus: {state: RUNNING}, taskManager: {replicas: 2}}
  - health: Unhealthy
    status: {lifecycleState: FAILED, jobStatus: {state: FAILED}, error: boom, taskManager: {replicas: 1}}
  aggregate:
    {observedGeneration: 2, lifecycleState: FAILED, jobStatus: {state: FAILED}, error: "member2: boom", taskManager: {replicas: 3}}
- it: is not stable on an old spec
  reports: [{current: false, status: {lifecycleState: STABLE}}]
  aggregate: {lifecycleState: UPGRADING}
