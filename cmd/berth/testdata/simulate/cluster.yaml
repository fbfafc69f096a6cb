# Three nodes, and a protected pod that has the only GPU.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: amd-1
    labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: arm-1
    labels: {kubernetes.io/os: linux, kubernetes.io/arch: arm64}
  status:
    allocatable: {cpu: "32", memory: 128Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-1
    labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
  spec:
    taints:
    - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
  status:
    allocatable: {cpu: "64", memory: 256Gi, pods: "110", nvidia.com/gpu: "1"}
- apiVersion: v1
  kind: Pod
  metadata:
    name: finetune
    namespace: ml
    annotations: {karpenter.sh/do-not-disrupt: "true", berth/platforms: linux/amd64}
  spec:
    nodeName: gpu-1
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - name: main
      image: registry.example/finetune:1
      resources:
        limits: {cpu: "8", nvidia.com/gpu: "1"}
