# A mesh, in which every cluster knows the gateway of every other. Label a cluster to add it, and take
# the label away to remove it:
#
#   kubectl label kubefedcluster -n kube-federation-system eu us mesh=true
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata:
  name: mesh
spec:
  placement:
    clusterSelector:
      matchLabels: {mesh: "true"}
  members:
  - name: gateway
    template:
      apiVersion: v1
      kind: Service
      metadata: {name: gateway}
      spec:
        type: LoadBalancer
        selector: {app: router}
        ports: [{port: 15443}]
    outputs:
    - name: address
      value: self.status.loadBalancer.ingress[0].ip + ':' + string(self.spec.ports[0].port)
  - name: peers
    inputs:
    # self is a list of {cluster, value}. This turns it into one line for each cluster.
    - name: gateways
      member: gateway
      output: address
      scope: AllClusters
      value: self.map(peer, peer.cluster + ' ' + peer.value).join('\n')
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: peers}
      data:
        self: $(fedstack.cluster.name)
        gateways: $(fedstack.inputs.gateways)
  # The router watches its file, so it needs no restartOnConfigChange.
  - name: router
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: router}
      spec:
        selector:
          matchLabels: {app: router}
        template:
          metadata:
            labels: {app: router}
          spec:
            containers:
            - name: router
              image: example.com/router:1.0
              volumeMounts: [{name: peers, mountPath: /etc/peers}]
            volumes:
            - name: peers
              configMap: {name: peers}
