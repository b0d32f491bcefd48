# A database with its primary in one cluster, and a read replica in each of the others. The replicas wait
# until the primary is ready and has an address. They get that and its password, and restart when either
# changes.
#
#   kubectl label kubefedcluster -n kube-federation-system eu db=primary
#   kubectl label kubefedcluster -n kube-federation-system us ap db=replica
#
# First make the password in the primary's cluster, by hand or with a secret manager. It is never in Git:
#   kubectl --context eu create secret generic db-primary --from-literal password="$(openssl rand -hex 16)"
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata:
  name: database
spec:
  placement:
    clusterSelector:
      matchExpressions: [{key: db, operator: Exists}]
  restartOnConfigChange: true
  members:
  # This sets no field of the Secret. It only reads it, and leaves it as it is when the stack goes.
  - name: password
    placement: &primary
      clusterSelector:
        matchLabels: {db: primary}
    ownership: Shared
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: db-primary}
    outputs:
    - {name: password, value: self.data.password}
  - name: primary
    placement: *primary
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db-primary}
      spec:
        serviceName: db-primary
        selector:
          matchLabels: {app: db-primary}
        template:
          metadata:
            labels: {app: db-primary}
          spec:
            containers:
            - name: db
              image: example.com/db:1.0
              envFrom:
              - secretRef: {name: db-primary}
  - name: endpoint
    placement: *primary
    dependsOn: [primary]
    template:
      apiVersion: v1
      kind: Service
      metadata: {name: db-primary}
      spec:
        type: LoadBalancer
        selector: {app: db-primary}
        ports: [{port: 5432}]
    outputs:
    # A load balancer has an address or a name, depending on the cloud.
    - name: address
      value: self.status.loadBalancer.ingress[0].?ip.or(self.status.loadBalancer.ingress[0].?hostname)
  - name: connection
    placement: &replicas
      clusterSelector:
        matchLabels: {db: replica}
    inputs:
    - {name: host, member: endpoint, output: address}
    - {name: password, member: password, output: password}
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: db-replica}
      # The output is base64, as the Secret stores it, so it goes into data.
      data:
        password: $(fedstack.inputs.password)
      stringData:
        primary: $(fedstack.inputs.host):5432
  - name: replica
    placement: *replicas
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db-replica}
      spec:
        serviceName: db-replica
        selector:
          matchLabels: {app: db-replica}
        template:
          metadata:
            labels: {app: db-replica}
          spec:
            containers:
            - name: db
              image: example.com/db:1.0
              args: [replicate]
              envFrom:
              - secretRef: {name: db-replica}
