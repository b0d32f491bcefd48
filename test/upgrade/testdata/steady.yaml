# Stacks that are left alone after the upgrade. Every release must be able to run them.
---
{apiVersion: v1, kind: Namespace, metadata: {name: steady, labels: {fedstack.io/access: cluster}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: tenant}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: federated, labels: {fedstack.io/access: cluster}}}
---
# Two stacks share objects with each other and with their owner.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: shared-one}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: settings
    ownership: Shared
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {theme: dark, one: "1"}}
  - name: login
    ownership: Shared
    template: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: new}}
  - name: route
    ownership: Shared
    mergeLists: [{path: /spec/rules, key: host}]
    template: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front}, spec: {rules: [{host: one.example.com}]}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: shared-two}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: settings
    ownership: Shared
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {theme: dark, two: "2"}}
  - name: route
    ownership: Shared
    mergeLists: [{path: /spec/rules, key: host}]
    template: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: front}, spec: {rules: [{host: two.example.com}]}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: adopted}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: adopted
    ownership: Adopt
    ignoreFields: [{path: /spec/replicas}]
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: adopted}
      spec:
        selector: {matchLabels: {app: adopted}}
        template:
          metadata: {labels: {app: adopted}}
          spec: {containers: [{name: main, image: example.com/adopted}]}
  - name: kept
    onRemoval: Keep
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {value: "1"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: protected}
spec:
  placement: {clusterSelector: {}}
  protection: {mode: DenyWriteAndDelete, exemptGroups: [oncall]}
  members:
  - name: protected
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: protected}, data: {value: "1"}}
  - name: web
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: protected}
      spec:
        selector: {matchLabels: {app: protected}}
        template:
          metadata: {labels: {app: protected}}
          spec: {containers: [{name: main, image: example.com/protected}]}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: protected-account}
spec:
  placement: {clusterSelector: {}}
  protection: {mode: DenyDelete}
  serviceAccountName: deployer
  members:
  - name: protected-account
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: protected-account}, data: {value: "1"}}
---
# One cluster has no share of "single", and so lacks its ConfigMap too.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: divided}
spec:
  placement: {clusterSelector: {}}
  failover: {after: 5m}
  members:
  - name: divided
    replicas: {total: 3, clusters: {a: {weight: 2}, b: {weight: 1}}}
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: divided}
      spec:
        selector: {matchLabels: {app: divided}}
        template:
          metadata: {labels: {app: divided}}
          spec: {containers: [{name: main, image: example.com/divided}]}
  - name: single
    replicas: {total: 1}
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: single}
      spec:
        selector: {matchLabels: {app: single}}
        template:
          metadata: {labels: {app: single}}
          spec: {containers: [{name: main, image: example.com/single, envFrom: [{configMapRef: {name: single-config}}]}]}
  - name: single-config
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: single-config}, data: {value: "1"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: overridden}
spec:
  placement: {clusterSelector: {}}
  overrides:
  - clusterSelector: {matchLabels: {ring: prod}}
    images: [{from: example.com/, to: mirror.example.com/}]
  members:
  - name: overridden
    overrides: [{clusterName: a, clusterOverrides: [{op: add, path: /spec/replicas, value: 2}]}]
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: overridden}
      spec:
        selector: {matchLabels: {app: overridden}}
        template:
          metadata: {labels: {app: overridden}}
          spec: {containers: [{name: main, image: example.com/overridden}]}
  - name: whereabouts
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: whereabouts}, data: {value: "$(fedstack.cluster.name) in $(fedstack.cluster.labels.region)"}}
  - name: service
    template: {apiVersion: v1, kind: Service, metadata: {name: overridden}, spec: {selector: {app: overridden}, ports: [{port: 80}]}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: custom}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: definition
    template:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - name: widget
    readyWhen: self.spec.size == 1
    template: {apiVersion: example.com/v1, kind: Widget, metadata: {name: custom}, spec: {size: 1}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: finished}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: finished
    template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: finished}
      spec:
        template:
          spec: {restartPolicy: Never, containers: [{name: main, image: example.com/finished}]}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: failed}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: failed
    template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: failed}
      spec:
        backoffLimit: 0
        template:
          metadata: {annotations: {sandbox.fedstack.io/pod: fail}}
          spec: {restartPolicy: Never, containers: [{name: main, image: example.com/failed}]}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: steady, name: referenced}, stringData: {password: example}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: steady, name: selected, labels: {propagate: "true"}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: steady, name: bundle}
data:
  objects.yaml: |
    {apiVersion: v1, kind: ConfigMap, metadata: {name: bundled}, data: {value: "1"}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: bundled}, stringData: {password: example}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: sources}
spec:
  placement: {clusterSelector: {}}
  members:
  - {name: ref, ref: {apiVersion: v1, kind: Secret, name: referenced}}
  - {name: selector, selector: {apiVersion: v1, kind: ConfigMap, labelSelector: {matchLabels: {propagate: "true"}}}}
  - {name: bundle, bundle: {kind: ConfigMap, names: [bundle]}}
---
# Dependencies across clusters, and then across stacks.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: database}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: primary
    placement: {clusters: [{name: a}]}
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: primary}, data: {value: "1"}}
  - name: replica
    placement: {clusters: [{name: b}]}
    dependsOn: [primary]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: replica}, data: {value: "1"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: client}
spec:
  placement: {clusters: [{name: b}]}
  dependencies:
    inTargetCluster: [{kind: Deployment, name: adopted, until: Ready}]
    inKubefedCluster:
    - {kind: FederatedStack, name: database, member: primary, scope: AllClusters}
    - {kind: FederatedStack, name: sources}
  members:
  - name: client
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: client}, data: {value: "1"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: tenant, name: confined}
spec:
  placement: {clusterSelector: {}}
  dependencies:
    inKubefedCluster: [{kind: FederatedStack, namespace: steady, name: custom}]
  members:
  - name: confined
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: confined}, data: {value: "1"}}
  - name: web
    dependsOn: [confined]
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: confined}
      spec:
        selector: {matchLabels: {app: confined}}
        template:
          metadata: {labels: {app: confined}}
          spec: {containers: [{name: main, image: example.com/confined}]}
---
# The next three are changed by edits.yaml.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: invalid}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: invalid
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: invalid}, data: {value: "1"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: rolled-back}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: rolled-back
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: rolled-back}, data: {value: "1"}}
---
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steady, name: deselected}
spec:
  placement: {clusterSelector: {}}
  removalDelay: 24h
  members:
  - name: deselected
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: deselected}, data: {value: "1"}}
---
# KubeFed's objects are propagated with no stack.
apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {namespace: federated, name: federated}
spec:
  placement: {clusterSelector: {}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {namespace: federated, name: federated}
spec:
  placement: {clusterSelector: {}}
  template: {metadata: {labels: {app: federated}}, data: {value: "1"}}
