apiVersion: v1
kind: ConfigMap
metadata:
  name: kept-{{ (semver .Chart.Version).Major }}
  annotations: {helm.sh/resource-policy: keep}
