# Example Prometheus rules. For the Prometheus Operator, put the groups under a PrometheusRule's spec.
groups:
- name: fedstack
  rules:
  - alert: FedStackHasNoLeader
    expr: absent(fedstack_stacks)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No controller is scheduling stacks. What runs in the clusters goes on running.
  - alert: FedStackClusterNotReady
    expr: sum(fedstack_clusters{reason!="ClusterReady"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The hub cannot use some clusters. See kubectl get kubefedclusters -A.
  - alert: FedStackAgentsRefused
    expr: sum(rate(fedstack_gateway_handshakes_total{result="refused"}[10m])) > 0
    for: 30m
    labels: {severity: info}
    annotations:
      summary: Something keeps dialing the gateway with a key or a join token that is not valid. If it is an agent, its log says why.
  - alert: FedStackStalled
    expr: sum by (reason) (fedstack_stacks{reason=~"InvalidSpec|Failed|Conflict|RolloutFailed|ImpossibleStages|RolledBack"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Some stacks need a person ({{ $labels.reason }}). See kubectl get fstack -A.
  - alert: FedStackWritesFailing
    expr: sum(rate(fedstack_writes_total{result="error"}[10m])) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Clusters keep refusing writes. See kubectl get stackbindings -A.
  - alert: FedStackFightsAnotherWriter
    expr: sum(increase(fedstack_drift_repairs_total[30m])) > 50
    labels: {severity: info}
    annotations:
      summary: Something keeps changing fields that a stack owns.
  - alert: FedStackPropagationSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(fedstack_propagation_duration_seconds_bucket[1h]))) > 600
    for: 1h
    labels: {severity: info}
    annotations:
      summary: More than one revision in ten takes over ten minutes to become ready in a cluster.
