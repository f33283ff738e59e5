workload:
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  spec:
    pytorchReplicaSpecs:
      Master: {template: &pod {spec: {containers: [{name: pytorch, image: t, resources: {limits: {nvidia.com/gpu: 1}}}]}}}
      Worker: {replicas: 3, template: *pod}
cases:
- it: has a component for each role
  components: {master: {replicas: 1, nvidia.com/gpu: "1"}, worker: {replicas: 3, nvidia.com/gpu: "1"}}
  decisive_component: master
  suspended: false
- it: is suspended by its run policy
  with: {spec: {runPolicy: {suspend: true}}}
  suspended: true
- it: runs until its last copy ends
  reports:
  - &done
    status:
      completionTime: &t 2026-01-01T00:00:00Z
      conditions: [&succeeded {type: Succeeded, status: "True", reason: Done, message: done, lastTransitionTime: *t}]
      replicaStatuses: {Worker: {succeeded: 3}}
  - status: {conditions: &running [{type: Running, status: "True"}], replicaStatuses: {Worker: {active: 3}}}
  aggregate: {conditions: *running, replicaStatuses: {Worker: {active: 3, succeeded: 3}}}
- it: succeeds when every copy has
  reports: [*done, *done]
  aggregate:
    {completionTime: *t, conditions: [{<<: *succeeded, lastUpdateTime: *t}], replicaStatuses: {Worker: {succeeded: 6}}}
- it: does not take another kind's pod
  pod: {labels: {training.kubeflow.org/job-name: app, training.kubeflow.org/operator-name: tfjob-controller}}
  pod_owner: null
---
workload:
  apiVersion: kubeflow.org/v1
  kind: TFJob
  spec:
    tfReplicaSpecs:
      PS: {replicas: 2, template: {spec: {containers: [{name: tensorflow, resources: {requests: {memory: 8Gi}}}]}}}
      Worker: {replicas: 4, template: {spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}}}
cases:
- it: has a component for each role
  components: {ps: {replicas: 2, memory: 8Gi}, worker: {replicas: 4}}
  dependencies: [PersistentVolumeClaim/data]
  decisive_component: null
- it: has failed
  with: {status: {conditions: [{type: Running, status: "False"}, {type: Failed, status: "True"}]}}
  outcome: Failed
  health: Unhealthy
---
workload:
  apiVersion: kubeflow.org/v2beta1
  kind: MPIJob
  spec: {mpiReplicaSpecs: {Launcher: {template: {spec: {}}}, Worker: {template: {spec: {}}}}}
cases:
- it: has a launcher, and by default no workers
  components: {launcher: {replicas: 1}, worker: {replicas: 0}}
- it: is refused with a negative count
  with: {spec: {mpiReplicaSpecs: {Worker: {replicas: -1}}}}
  refused: spec.mpiReplicaSpecs.Worker.replicas
- it: knows its launcher
  pod:
    labels:
      training.kubeflow.org/job-name: app
      training.kubeflow.org/operator-name: mpi-operator
      training.kubeflow.org/job-role: launcher
  pod_owner: [app, launcher]
