# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: berth
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:…; used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The name that pods give in spec.schedulerName, and that routing writes there.
schedulerName: berth

# BerthArgs (images, taints, protection, preferredArchitectures), for every profile.
args: {}

# A whole KubeSchedulerConfiguration, v1 or v1beta3, as a map or as text
# (--set-file config=scheduler.yaml). The chart adds the lease and a profile if they are missing.
config: {}

coscheduling:
  # Gang scheduling by scheduler-plugins' PodGroup, whose CRD must be installed first.
  enabled: false

# The pods' image pull secrets, which Berth reads (get only) to look up private images.
pullSecrets:
  read: true
  # Read them in these namespaces only. Empty means all.
  namespaces: []

# A kubernetes.io/dockerconfigjson Secret in the release's namespace, tried for every pod's images.
dockerConfigSecret: ""

# PEM certificates by registry host, such as {"registry.example:5000": "-----BEGIN…"}.
registryCAs: {}

# Kubelet credential provider plugins, for ECR, Artifact Registry and ACR.
credentialProviders:
  # The `providers` list of a CredentialProviderConfig.
  providers: []
  # A volume source that holds the programs. Leave it empty if your image has them in binDir.
  volume: {}
  binDir: /credential-providers

admission:
  # auto renders the policies if the cluster serves MutatingAdmissionPolicy; true insists on it.
  enabled: auto
  # Gate Berth's pods until their platforms are written into their node affinity, for autoscalers.
  gate: true
  # Never touched, like kube-system and the release's namespace.
  excludedNamespaces: []

# Merged into each Job pod, Ray head and Ray worker that Berth schedules. What the pod states wins.
job:
  labels: {}
  annotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  imagePullSecrets: []

# The same for KubeRay's submitter pods, ahead of `job`.
submitter:
  labels: {}
  annotations:
    karpenter.sh/do-not-disrupt: "true"
  nodeSelector: {}
  affinity: {}
  tolerations: []
  imagePullSecrets: []

# The rest is about Berth's own pods.
replicaCount: 2
podDisruptionBudget:
  enabled: true
# Empty makes a PriorityClass above all workloads and below the system's.
priorityClassName: ""
resources:
  requests:
    cpu: 200m
    memory: 256Mi
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations: []
# Empty spreads the replicas over nodes and zones where it can.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}
serviceAccount:
  # For workload identity.
  annotations: {}
# Further kube-scheduler flags, such as --v=4.
extraArgs: []
# Such as HTTPS_PROXY and NO_PROXY.
env: []
extraVolumes: []
extraVolumeMounts: []

# The first two need the Prometheus Operator's CRDs. `labels` are for your stack's selectors.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
