# What each cluster has before any stack comes.
{apiVersion: v1, kind: Namespace, metadata: {name: steady}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: steady, name: settings}, data: {theme: light}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: steady, name: login}, data: {user: b2xk}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: steady, name: front}
spec:
  rules: [{host: www.example.com}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: steady, name: adopted}
spec:
  replicas: 2
  selector: {matchLabels: {app: adopted}}
  template:
    metadata: {labels: {app: adopted}}
    spec: {containers: [{name: main, image: example.com/adopted}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: steady, name: deployer}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: steady, name: deployer}]
