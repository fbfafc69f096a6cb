# Berth's settings, and those of kube-scheduler that matter most to it.
# All are optional. Values are the defaults, except where a comment says
# "Example". docs/configuration.md is the reference.
apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration

leaderElection:
  # Replicas share this lease. It must not be the one that kube-scheduler holds.
  leaderElect: true
  resourceNamespace: berth-system
  resourceName: berth
  # How often a standby looks at the lease.
  retryPeriod: 1s

clientConnection:
  # A binding is one request, so this caps the pods bound in a second.
  qps: 1000
  burst: 2000

# Recording every blocking event slows scheduling. CPU and heap profiles stay on.
enableContentionProfiling: false

profiles:
# Pods choose a profile with spec.schedulerName.
- schedulerName: berth
  plugins:
    # multiPoint turns a plugin on at every extension point that it has.
    # kube-scheduler's default plugins and Berth are on unless disabled.
    multiPoint:
      enabled:
      # With no weight, Berth keeps its default one.
      - name: Berth
      # Example: gangs. This needs the PodGroup CRD.
      - name: Coscheduling
    # Example: a setting at one point beats multiPoint's.
    score:
      disabled:
      - name: ImageLocality

  pluginConfig:
  - name: Berth
    args:
      # Stating these two is optional.
      apiVersion: kubescheduler.config.k8s.io/v1beta3
      kind: BerthArgs

      images:
        # For an image that cannot be read, when nothing else settles it:
        #   Wait    the pod stays Pending, and is told why
        #   Any     the image constrains nothing
        #   Assume  the image has the platforms under "assume"
        unknown: Wait
        # assume: [linux/amd64]

        # Example: platforms stated by name. The first match wins, and no
        # registry is asked. A pod's berth/platforms annotation beats these.
        rules:
        - match: "registry.example/legacy/*"
          platforms: [linux/amd64]

        # Example: RuntimeClasses that emulate, and so run any image.
        exemptRuntimeClasses: [qemu]

        # Example: platforms of pools that may be scaled to zero, so that
        # Berth does not take the cluster for one of a single platform.
        clusterPlatforms: [linux/amd64, linux/arm64]

        # How long a pod waits in silence for its first lookup.
        deadline: 5s
        # How long a tag's answer is used before the registry is asked again.
        recheck: 5m

        # Example: settings of single hosts.
        registries:
        - host: registry.example
          # Certificates to trust besides the system's.
          caFile: /etc/berth/registry-ca.pem
          # Asked in order, before the host itself.
          mirrors: ["cache.example:5000/upstream"]
        - host: cache.example:5000
          plainHTTP: true

        # Example: the only hosts that Berth calls, besides those above.
        allowedHosts: ["*.example"]

        # With true, no registry is asked: annotations and rules do all the work.
        offline: false

        # Example: Berth's own credentials, which serve every pod. Pods' pull
        # secrets need no setting.
        dockerConfigFile: /etc/berth/docker/config.json
        credentialProviders:
          configFile: /etc/berth/credential-providers.yaml
          binDir: /opt/credential-providers

      taints:
        # For a job pod that only tolerates a node's taint:
        #   Prefer   it goes there when no other node has room
        #   Require  it never goes there
        policy: Prefer
        # Keys of taints that reserve nothing.
        ignore: [kubernetes.io/arch]

      protection:
        # Example: pods that preemption spares, besides the built-in kinds.
        podSelectors:
        - matchLabels:
            spark-role: driver
        # Example: only pods in these namespaces are protected. Unset, any
        # tenant can outrank its PriorityClass with one annotation.
        namespaceSelector:
          matchExpressions:
          - {key: berth/schedule, operator: Exists}
        # From this priority up, a pod preempts protected pods too.
        overridePriority: 2000000000

      # Example: breaks ties for pods that can run on several; best first.
      preferredArchitectures: [arm64]

  - name: Coscheduling
    args:
      # How long a gang may hold nodes while it assembles, unless its PodGroup
      # sets scheduleTimeoutSeconds.
      permitWaitingTimeSeconds: 60
      # The pause after a gang's first failed attempt.
      podGroupBackoffSeconds: 1

  # Example: kube-scheduler's own plugins take their usual args.
  - name: NodeResourcesFit
    args:
      apiVersion: kubescheduler.config.k8s.io/v1beta3
      kind: NodeResourcesFitArgs
      scoringStrategy:
        type: MostAllocated
