# The release's namespace is the system namespace.

image:
  # Build it with "make image", and push it where the hub can pull it.
  repository: fedstack-controller
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one stand by to take over. With sharding, they also divide the clusters among them.
replicas: 1
sharding: false

# serve or observe. The default is observe on a hub that has a KubeFedConfig, or with sharding.
kubefed: ""

# More flags for the controller, such as --cluster-probe-period=30s.
extraArgs: []
# More environment variables, such as HTTPS_PROXY, in a container's form.
env: []

# These are merged into those of manifests/deployment.yaml.
resources: {}
podLabels: {}
podAnnotations: {}

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Leave FedStack's CRDs to another tool with false. An uninstall never deletes them.
installCRDs: true
