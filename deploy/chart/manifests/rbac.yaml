apiVersion: v1
kind: ServiceAccount
metadata:
  name: fedstack-controller
  namespace: kube-federation-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedstack-controller
rules:
- apiGroups: [fedstack.io]
  resources: [federatedstacks]
  verbs: [get, list, watch, patch]
- apiGroups: [fedstack.io]
  resources: [stackbindings]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [fedstack.io]
  resources: [federatedstacks/status, stackbindings/status]
  verbs: [update]
# A query is patched only to remove finalizers.
- apiGroups: [fedstack.io]
  resources: [stackqueries]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [fedstack.io]
  resources: [stackqueries/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# For the sources of members. Only those that a member names are watched.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [list, watch]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [buckets, gitrepositories, helmcharts, ocirepositories]
  verbs: [list, watch]
# KubeFed's objects. CRDs and APIServices are watched to learn when the served kinds change.
- apiGroups: [types.kubefed.io]
  resources: ["*"]
  verbs: [get, list, watch, patch]
- apiGroups: [scheduling.kubefed.io]
  resources: [replicaschedulingpreferences]
  verbs: [list, watch]
- apiGroups: [core.kubefed.io]
  resources: [propagatedversions, clusterpropagatedversions]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [list, watch]
# The cluster proxy publishes its certificate, and asks the hub about its callers.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  resourceNames: [v1alpha1.proxy.fedstack.io]
  verbs: [get, patch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fedstack-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fedstack-controller}
subjects:
- {kind: ServiceAccount, name: fedstack-controller, namespace: kube-federation-system}
---
# The other kinds that a member's ref or selector may read: those of the view role, and of any ClusterRole
# that has the label below.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedstack-sources
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
  - matchLabels: {fedstack.io/aggregate-to-sources: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fedstack-sources
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fedstack-sources}
subjects:
- {kind: ServiceAccount, name: fedstack-controller, namespace: kube-federation-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fedstack-controller
  namespace: kube-federation-system
rules:
- apiGroups: [core.kubefed.io]
  resources: [kubefedclusters, kubefedconfigs, federatedtypeconfigs]
  verbs: [get, list, watch]
- apiGroups: [core.kubefed.io]
  resources: [kubefedclusters, kubefedclusters/status, federatedtypeconfigs, federatedtypeconfigs/status]
  verbs: [patch]
# KubeFed's leader lock.
- apiGroups: [""]
  resources: [configmaps, endpoints]
  resourceNames: [kubefed-controller-manager]
  verbs: [get]
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles]
  verbs: [list, watch, create, patch]
- apiGroups: [multicluster.x-k8s.io]
  resources: [clusterprofiles/status]
  verbs: [patch]
# The clusters' tokens and keys, the controller's own keys, and revisions.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
# Leader election, sharding, and the gateway's replicas.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fedstack-controller
  namespace: kube-federation-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fedstack-controller}
subjects:
- {kind: ServiceAccount, name: fedstack-controller, namespace: kube-federation-system}
---
# Whoever may view or edit a namespace of the hub may do the same with its stacks. No user may
# write bindings, because they determine what the controller deletes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedstack-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [fedstack.io]
  resources: [federatedstacks, stackbindings]
  verbs: [get, list, watch]
# A query only asks the controller a question. Do not add patch or update: they make the asker count as an editor.
- apiGroups: [fedstack.io]
  resources: [stackqueries]
  verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedstack-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [fedstack.io]
  resources: [federatedstacks]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [types.kubefed.io, scheduling.kubefed.io]
  resources: ["*"]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [fedstack.io]
  resources: [stackbindings]
  verbs: [get, list, watch]
- apiGroups: [fedstack.io]
  resources: [stackqueries]
  verbs: [get, list, watch, create, patch, delete]
