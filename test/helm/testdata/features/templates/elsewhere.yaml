apiVersion: v1
kind: ConfigMap
metadata: {name: elsewhere, namespace: features-other}
data: {version: {{ .Chart.Version | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: features-reader, namespace: {{ .Release.Namespace }}}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
