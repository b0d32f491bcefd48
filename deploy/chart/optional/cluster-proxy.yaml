# The hub's API server passes requests for clusters/proxy to this Service. It is for --cluster-proxy-bind-address=:8443.
apiVersion: v1
kind: Service
metadata:
  name: fedstack-cluster-proxy
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: fedstack-controller
    app.kubernetes.io/component: cluster-proxy
spec:
  selector:
    app.kubernetes.io/name: fedstack-controller
  ports:
  - {name: cluster-proxy, port: 443, targetPort: 8443}
---
# The controller fills in caBundle.
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.proxy.fedstack.io
spec:
  group: proxy.fedstack.io
  version: v1alpha1
  groupPriorityMinimum: 100
  versionPriority: 10
  service: {name: fedstack-cluster-proxy, namespace: kube-federation-system, port: 443}
