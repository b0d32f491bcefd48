# It reaches a, and awaits approval for b.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: gated}
spec:
  placement: {clusterSelector: {}}
  rollout:
    stages:
    - {name: canary, clusterSelector: {matchLabels: {ring: canary}}}
    - {name: prod, approval: true}
  members:
  - name: gated
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: gated}, data: {value: "2"}}
---
# The first release lets it overtake the gated stack in b, where it must then stay ready.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: follower}
spec:
  placement: {clusterSelector: {}}
  dependencies:
    inKubefedCluster: [{kind: FederatedStack, name: gated}]
  members:
  - name: follower
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: follower}, data: {value: "2"}}
---
# It completes, so there are two revisions.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: undone}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: undone
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: undone}, data: {value: "2"}}
  - name: undone-new
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: undone-new}, data: {value: "1"}}
---
# Until it is ready, what it drops is not pruned.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: waiting}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: waiting
    dependencies: {inTargetCluster: [{kind: ConfigMap, name: awaited}]}
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: waiting}, data: {value: "2"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: suspended}
spec:
  placement: {clusterSelector: {}}
  suspend: true
  members:
  - name: suspended
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: suspended}, data: {value: "2"}}
---
# It does not compile.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: invalid}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: invalid
    readyWhen: self.(
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: invalid}, data: {value: "2"}}
---
# The release undoes it.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: rolled-back}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: rolled-back
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: rolled-back}, data: {value: "2"}}
---
# Cluster b keeps it for the delay.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: deselected}
spec:
  placement: {clusterSelector: {matchLabels: {ring: canary}}}
  removalDelay: 24h
  members:
  - name: deselected
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: deselected}, data: {value: "1"}}
