apiVersion: batch/v1
kind: Job
metadata:
  name: etl
spec:
  parallelism: 3
  template:
    metadata:
      annotations: {berth/platforms: linux/amd64}
    spec:
      schedulerName: berth
      restartPolicy: Never
      priorityClassName: batch
      containers:
      - name: main
        image: registry.example/etl:1
        resources:
          requests: {cpu: "2", memory: 4Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: urgent
  namespace: ml
  annotations: {berth/platforms: any}
spec:
  schedulerName: berth
  priorityClassName: high
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  containers:
  - name: main
    image: registry.example/infer:1
    resources:
      limits: {cpu: "4", nvidia.com/gpu: "1"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
value: 1000
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
