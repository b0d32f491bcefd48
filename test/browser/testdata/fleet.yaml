# A fleet with something to see. In us, the shop's database has an image that cannot be pulled.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: ingress, namespace: platform}
spec:
  placement: {clusterSelector: {}}
  members:
  - {name: tls, template: {apiVersion: v1, kind: Secret, metadata: {name: tls}}}
  - name: gateway
    dependsOn: [tls]
    outputs: [{name: domain, value: self.data.domain, target: {kind: ConfigMap}, exportTo: [shop]}]
    template:
      apiVersion: v1
      kind: List
      items:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: gateway}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: gateway}, data: {domain: $(fedstack.cluster.name).example.com}}
      - {apiVersion: v1, kind: Service, metadata: {name: gateway}, spec: {selector: {app: gateway}, ports: [{port: 443}]}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: gateway}
        spec:
          selector: {matchLabels: {app: gateway}}
          template:
            metadata: {labels: {app: gateway}}
            spec:
              serviceAccountName: gateway
              containers: [{name: gateway, image: "example.com/gateway:3.1", envFrom: [{configMapRef: {name: gateway}}]}]
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: shop, namespace: shop}
spec:
  placement: {clusterSelector: {}}
  overrides:
  - clusterName: us
    images: [{from: "postgres:18", to: "postgres:missing"}]
  - clusterName: sa
    images: [{from: example.com/, to: sa.example.com/}]
  members:
  - name: credentials
    outputs: [{name: password, value: self.data.POSTGRES_PASSWORD}]
    template: {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {POSTGRES_PASSWORD: opensesame}}
  - name: settings
    inputs: [{name: domain, namespace: platform, stack: ingress, member: gateway, output: domain}]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {URL: "https://shop.$(fedstack.inputs.domain)"}}
  - name: db
    template:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: postgres, image: "postgres:18", envFrom: [{secretRef: {name: db}}]}]}
  - name: cache
    template:
      apiVersion: v1
      kind: List
      items:
      - {apiVersion: v1, kind: Service, metadata: {name: cache}, spec: {selector: {app: cache}, ports: [{port: 6379}]}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: cache}
        spec:
          selector: {matchLabels: {app: cache}}
          template: {metadata: {labels: {app: cache}}, spec: {containers: [{name: cache, image: "valkey:8"}]}}
  - name: migrate
    dependsOn: [db]
    template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: migrate}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: "example.com/shop:1.0"}]}}}
  - name: web
    dependsOn: [migrate, cache]
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "example.com/shop:1.0", envFrom: [{configMapRef: {name: settings}}]}]}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: checkout, namespace: shop}
spec:
  placement: {clusters: [{name: eu}, {name: us}]}
  dependencies: {inKubefedCluster: [{kind: FederatedStack, name: shop}]}
  members:
  - {name: routes, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: routes}}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {name: blog, namespace: blog, annotations: {kubernetes.io/change-cause: First release}}
spec:
  placement: {clusterSelector: {}}
  rollout:
    stages:
    - {name: canary, clusterSelector: {matchLabels: {ring: canary}}}
    - {name: prod, approval: true}
  members:
  - {name: site, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {title: Notes, theme: plain}}}
  - {name: key, template: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: opensesame}}}
