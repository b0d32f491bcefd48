# Use this as a base, and set the image there:
#   images: [{name: fedstack-controller, newName: example.com/fedstack-controller, newTag: v0.1.0}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- chart/crds/core.kubefed.io_federatedtypeconfigs.yaml
- chart/crds/core.kubefed.io_kubefedclusters.yaml
- chart/crds/scheduling.kubefed.io_replicaschedulingpreferences.yaml
- chart/manifests/fedstack.io_federatedstacks.yaml
- chart/manifests/fedstack.io_stackbindings.yaml
- chart/manifests/fedstack.io_stackqueries.yaml
- chart/manifests/rbac.yaml
- chart/manifests/deployment.yaml
- chart/manifests/disruption-budget.yaml
- chart/manifests/metrics-service.yaml
