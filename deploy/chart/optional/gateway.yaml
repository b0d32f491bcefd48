# Agents dial this Service, through an Ingress or a load balancer. It is for --gateway-bind-address=:8082.
apiVersion: v1
kind: Service
metadata:
  name: fedstack-gateway
  namespace: kube-federation-system
  labels:
    app.kubernetes.io/name: fedstack-controller
    app.kubernetes.io/component: gateway
spec:
  selector:
    app.kubernetes.io/name: fedstack-controller
  ports:
  - {name: gateway, port: 80, targetPort: 8082}
