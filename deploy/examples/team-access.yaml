# Gives the hub's group shop-team read access to the namespace shop in every production cluster, through the cluster proxy.
# On the hub, the team may send requests to the clusters, but only to read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: read-through-proxy}
rules:
# To allow only some clusters, list them in resourceNames.
- {apiGroups: [proxy.fedstack.io], resources: [clusters/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shop-team-read-through-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: read-through-proxy}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop-team}
---
# In each cluster, the team's group has a prefix, and gets what this stack grants it.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: shop-team-access, namespace: shop}
spec:
  placement:
    clusterSelector: {matchLabels: {env: prod}}
  members:
  - name: view
    template:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: shop-team-view}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
      subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "fedstack:hub:shop-team"}
