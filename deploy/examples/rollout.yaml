# Twelve replicas, divided among the production clusters. Each revision goes to the canary first. If it
# fails there, it is rolled back. If it stays healthy, the others get it after
#   fedstackctl rollout approve search
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata:
  name: search
spec:
  placement:
    clusterSelector:
      matchLabels: {env: prod}
  failover: {after: 5m}
  maxUnreachable: 10%
  rollout:
    onFailure: Rollback
    stages:
    - name: canary
      clusterSelector:
        matchLabels: {ring: canary}
      soak: 10m
    - name: everywhere
      approval: true
      maxConcurrent: 25%
  members:
  - name: search
    replicas:
      total: 12
      clusters:
        "*": {weight: 1, minReplicas: 1}
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: search}
      spec:
        selector:
          matchLabels: {app: search}
        template:
          metadata:
            labels: {app: search}
          spec:
            containers:
            - {name: search, image: example.com/search:1.0}
  - name: service
    template:
      apiVersion: v1
      kind: Service
      metadata: {name: search}
      spec:
        selector: {app: search}
        ports: [{port: 80}]
