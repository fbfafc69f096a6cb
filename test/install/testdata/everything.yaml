# Sets every value, so that every line of the templates is rendered.
image:
  repository: registry.example:5000/berth
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullPolicy: Always
imagePullSecrets: [{name: pull}]
args: {preferredArchitectures: [arm64]}
config: {apiVersion: kubescheduler.config.k8s.io/v1beta3, parallelism: 4}
coscheduling: {enabled: true}
pullSecrets: {namespaces: [team]}
dockerConfigSecret: pull
registryCAs:
  registry.example:5000: |
    -----BEGIN CERTIFICATE-----
    -----END CERTIFICATE-----
credentialProviders:
  volume: {persistentVolumeClaim: {claimName: providers}}
  providers:
  - {name: provider, apiVersion: credentialprovider.kubelet.k8s.io/v1, matchImages: ["*.example"], defaultCacheDuration: 1h}
admission: {enabled: true, excludedNamespaces: ["123"]}
job: &overlay
  labels: {a: "true"}
  annotations: {a: "1"}
  nodeSelector: {a: b}
  tolerations: [{operator: Exists}]
  imagePullSecrets: [{name: pull}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}]
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 100, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}
    podAffinity: &pods
      requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: zone, namespaceSelector: {}, labelSelector: {matchLabels: {app: db}}, matchLabelKeys: [a]}
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, podAffinityTerm: {topologyKey: host, namespaces: [team]}}
    podAntiAffinity: *pods
submitter: *overlay
replicaCount: 3
priorityClassName: priority-7
resources: {limits: {cpu: 2, memory: 1Gi}}
nodeSelector: {pool: system}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
tolerations: [{key: system, operator: Exists}]
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
podLabels: {team: "1", app.kubernetes.io/name: cannot-break-the-selector}
podAnnotations: {note: "a: \"b\"\n---\nc"}
serviceAccount: {annotations: {example.com/role: berth}}
extraArgs: [--v=4]
env: [{name: NO_PROXY, value: "a,b"}]
extraVolumes: [{name: tmp, emptyDir: {}}]
extraVolumeMounts: [{name: tmp, mountPath: /tmp}]
serviceMonitor: {enabled: true, interval: 1m, labels: {release: prometheus}}
alerts: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
