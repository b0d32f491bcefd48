# The release's namespace is the system namespace.

image:
  # Build it with "make image", and push it where the hub can pull it.
  repository: fedstack-controller
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas other than the leader are on standby. With sharding, all replicas divide the clusters among them.
replicas: 1
sharding: false

# What to do with KubeFed's federated objects: serve propagates them, and observe only reads them.
# The default is observe with sharding or on a hub that has a KubeFedConfig, and otherwise serve.
kubefed: ""

# URL prefixes that every namespace may fetch charts and artifacts from, such as oci://registry.example.com/charts.
# A namespace's annotation fedstack.io/allowed-sources adds to them. A namespace with cluster access may use any URL.
allowedSources: []

# Accepts the agents of clusters that the hub cannot reach. They must be able to reach its Service, or its Ingress.
gateway:
  enabled: false
  service:
    type: ClusterIP
    annotations: {}
  # An Ingress is made if host is set. It must let WebSockets through. TLS is optional, since each tunnel has its own.
  ingress:
    host: ""
    className: ""
    tlsSecretName: ""
    annotations: {}

# Serves each cluster's API on the hub, as clusters/proxy in the group proxy.fedstack.io.
clusterProxy:
  enabled: false

# More flags for the controller, such as --cluster-probe-period=30s.
extraArgs: []
# More environment variables, such as HTTPS_PROXY, in the form of a container's env field.
env: []

# These are merged into those of manifests/deployment.yaml.
resources: {}
podLabels: {}
podAnnotations: {}

# Each field here replaces that of the pod's or the container's securityContext in manifests/deployment.yaml, and null
# removes it. The defaults meet the restricted Pod Security Standard, and leave the user to the image or to OpenShift.
podSecurityContext: {}
securityContext: {}

# Volumes and their mounts in the controller's container, such as for a proxy's certificate authority.
extraVolumes: []
extraVolumeMounts: []

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

podDisruptionBudget:
  enabled: true
  # A number of replicas, or a percentage.
  maxUnavailable: 1

metrics:
  service:
    enabled: true
    annotations: {}
  # This needs the Prometheus Operator's CRDs, and implies the Service.
  serviceMonitor:
    enabled: false
    # The labels by which your Prometheus selects its ServiceMonitors.
    labels: {}
    # The default is that of your Prometheus.
    interval: ""

# Set this to false if another tool installs FedStack's CRDs. Uninstalling the chart never deletes them.
installCRDs: true
