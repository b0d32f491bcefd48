# Settings for the chart next to this file. Large clusters get other values.
#   fedstackctl create cache --chart cache --base cache-settings.yaml
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata:
  name: cache
spec:
  placement:
    clusterSelector:
      matchLabels: {env: prod}
  members:
  - name: cache
    overrides:
    - clusterSelector:
        matchLabels: {size: large}
      values: {replicas: 3}
