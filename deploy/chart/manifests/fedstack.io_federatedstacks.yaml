---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: federatedstacks.fedstack.io
spec:
  group: fedstack.io
  names:
    categories:
    - fedstack
    kind: FederatedStack
    listKind: FederatedStackList
    plural: federatedstacks
    shortNames:
    - fstack
    singular: federatedstack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.readyClusters
      name: Clusters
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FederatedStack is a group of objects that depend on each other. Each goes
          to each selected cluster once its dependencies are observed there, and
          they are removed in reverse order.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              spec says which objects make up the stack, in what order, and where they
              go.
            properties:
              dependencies:
                description: |-
                  dependencies hold back every member in a cluster until they are met for
                  that cluster.
                properties:
                  inKubefedCluster:
                    description: |-
                      inKubefedCluster names FederatedStacks, or KubeFed's federated objects, on
                      the hub.
                    items:
                      description: |-
                        HubDependency is a FederatedStack, one of its members, or a KubeFed
                        federated object to wait for.
                      properties:
                        apiVersion:
                          description: apiVersion is needed only when several API
                            groups have this kind.
                          maxLength: 317
                          type: string
                        kind:
                          description: kind is the object's kind, such as Deployment.
                          maxLength: 63
                          minLength: 1
                          type: string
                        member:
                          description: member narrows a dependency on a FederatedStack
                            to one of its members.
                          maxLength: 63
                          type: string
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: namespace defaults to the stack's. Leave it
                            out for a cluster-scoped kind.
                          maxLength: 63
                          type: string
                        optional:
                          description: |-
                            optional skips the dependency in clusters that it is not placed in.
                            Otherwise they wait.
                          type: boolean
                        readyWhen:
                          description: |-
                            readyWhen is a CEL expression over the object on the hub, self, that must
                            hold as well.
                          maxLength: 4096
                          type: string
                        revision:
                          description: |-
                            revision says which revision of a FederatedStack will do. With Latest, the
                            default, a revision that this stack has never completed waits in a cluster
                            while a newer revision of the target has yet to reach it, or was rolled
                            back. With member, only a revision that changes that member counts. With
                            Any, whichever revision is ready there will do.
                          enum:
                          - Latest
                          - Any
                          type: string
                        scope:
                          description: |-
                            scope is SameCluster, the default, or AllClusters, to wait for the
                            dependency wherever it is placed.
                          enum:
                          - SameCluster
                          - AllClusters
                          type: string
                        until:
                          description: |-
                            until is Applied or Ready. The default is Ready for a stack and Applied
                            for a KubeFed object.
                          enum:
                          - Applied
                          - Ready
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  inTargetCluster:
                    description: |-
                      inTargetCluster names objects in the cluster that is being written to,
                      whoever made them.
                    items:
                      description: |-
                        ClusterDependency is an object to wait for in the cluster that is being
                        written to.
                      properties:
                        apiVersion:
                          description: apiVersion is needed only when several API
                            groups have this kind.
                          maxLength: 317
                          type: string
                        kind:
                          description: kind is the object's kind, such as Deployment.
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: namespace defaults to the stack's. Leave it
                            out for a cluster-scoped kind.
                          maxLength: 63
                          type: string
                        readyWhen:
                          description: |-
                            readyWhen is a CEL expression over the object, self. It replaces the
                            built-in health rule and implies until: Ready.
                          maxLength: 4096
                          type: string
                        until:
                          description: |-
                            until is Exists, the default, or Ready. An object that is being deleted
                            does not exist, and a CustomResourceDefinition exists once it is
                            established.
                          enum:
                          - Exists
                          - Ready
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              failover:
                description: |-
                  failover moves divided replicas away from a cluster that stays
                  unreachable. Without it, they stay.
                properties:
                  after:
                    description: |-
                      after is how long it must stay so while another is reachable. The default
                      is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                type: object
              healthChecks:
                description: |-
                  healthChecks give a health rule to every object of a kind. A member's own
                  readyWhen and failedWhen win.
                items:
                  description: |-
                    HealthCheck is a health rule for the stack's objects of one kind. The
                    first that matches applies.
                  properties:
                    apiVersion:
                      description: apiVersion narrows the rule to objects written
                        at that version.
                      maxLength: 317
                      type: string
                    failedWhen:
                      description: failedWhen is as on a member.
                      maxLength: 4096
                      type: string
                    kind:
                      description: kind is the objects' kind.
                      maxLength: 63
                      minLength: 1
                      type: string
                    readyWhen:
                      description: readyWhen is as on a member.
                      maxLength: 4096
                      type: string
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: set readyWhen or failedWhen
                    rule: has(self.readyWhen) || has(self.failedWhen)
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              maxUnreachable:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  maxUnreachable is the count or percentage of unreachable clusters that
                  Ready, and the stages of a rollout, tolerate. The default is 0.
                pattern: ^(100|[1-9]?[0-9])%$
                x-kubernetes-int-or-string: true
              members:
                description: |-
                  members are the parts of the stack. Their order in this list means
                  nothing. Together they can have 170,000 dependsOn entries.
                items:
                  description: |-
                    Member is one entry of a stack. Its objects come from exactly one of
                    template, ref, selector and bundle.
                  properties:
                    bundle:
                      description: |-
                        bundle takes the manifests in some ConfigMaps or Secrets of the stack's
                        namespace.
                      properties:
                        digest:
                          description: |-
                            digest is "sha256:" and the SHA-256 of all the files as they are stored,
                            in the order of names and then of keys. While the content differs, the
                            stack waits, so a change of several objects takes effect as one.
                          maxLength: 128
                          type: string
                        kind:
                          description: kind is ConfigMap or Secret.
                          enum:
                          - ConfigMap
                          - Secret
                          type: string
                        names:
                          description: |-
                            names are those of the ConfigMaps or Secrets. While one is missing, the
                            stack waits.
                          items:
                            maxLength: 253
                            minLength: 1
                            type: string
                          maxItems: 1024
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - kind
                      - names
                      type: object
                    dependencies:
                      description: |-
                        dependencies hold back this member in a cluster until they are met for
                        that cluster.
                      properties:
                        inKubefedCluster:
                          description: |-
                            inKubefedCluster names FederatedStacks, or KubeFed's federated objects, on
                            the hub.
                          items:
                            description: |-
                              HubDependency is a FederatedStack, one of its members, or a KubeFed
                              federated object to wait for.
                            properties:
                              apiVersion:
                                description: apiVersion is needed only when several
                                  API groups have this kind.
                                maxLength: 317
                                type: string
                              kind:
                                description: kind is the object's kind, such as Deployment.
                                maxLength: 63
                                minLength: 1
                                type: string
                              member:
                                description: member narrows a dependency on a FederatedStack
                                  to one of its members.
                                maxLength: 63
                                type: string
                              name:
                                description: name is the object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                              namespace:
                                description: namespace defaults to the stack's. Leave
                                  it out for a cluster-scoped kind.
                                maxLength: 63
                                type: string
                              optional:
                                description: |-
                                  optional skips the dependency in clusters that it is not placed in.
                                  Otherwise they wait.
                                type: boolean
                              readyWhen:
                                description: |-
                                  readyWhen is a CEL expression over the object on the hub, self, that must
                                  hold as well.
                                maxLength: 4096
                                type: string
                              revision:
                                description: |-
                                  revision says which revision of a FederatedStack will do. With Latest, the
                                  default, a revision that this stack has never completed waits in a cluster
                                  while a newer revision of the target has yet to reach it, or was rolled
                                  back. With member, only a revision that changes that member counts. With
                                  Any, whichever revision is ready there will do.
                                enum:
                                - Latest
                                - Any
                                type: string
                              scope:
                                description: |-
                                  scope is SameCluster, the default, or AllClusters, to wait for the
                                  dependency wherever it is placed.
                                enum:
                                - SameCluster
                                - AllClusters
                                type: string
                              until:
                                description: |-
                                  until is Applied or Ready. The default is Ready for a stack and Applied
                                  for a KubeFed object.
                                enum:
                                - Applied
                                - Ready
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                        inTargetCluster:
                          description: |-
                            inTargetCluster names objects in the cluster that is being written to,
                            whoever made them.
                          items:
                            description: |-
                              ClusterDependency is an object to wait for in the cluster that is being
                              written to.
                            properties:
                              apiVersion:
                                description: apiVersion is needed only when several
                                  API groups have this kind.
                                maxLength: 317
                                type: string
                              kind:
                                description: kind is the object's kind, such as Deployment.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: name is the object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                              namespace:
                                description: namespace defaults to the stack's. Leave
                                  it out for a cluster-scoped kind.
                                maxLength: 63
                                type: string
                              readyWhen:
                                description: |-
                                  readyWhen is a CEL expression over the object, self. It replaces the
                                  built-in health rule and implies until: Ready.
                                maxLength: 4096
                                type: string
                              until:
                                description: |-
                                  until is Exists, the default, or Ready. An object that is being deleted
                                  does not exist, and a CustomResourceDefinition exists once it is
                                  established.
                                enum:
                                - Exists
                                - Ready
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    dependsOn:
                      description: |-
                        dependsOn names the members that must be ready first, at this revision, in
                        the same cluster. One that is not placed in that cluster must be ready
                        wherever it is placed.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    failedWhen:
                      description: |-
                        failedWhen is a CEL expression over the live object, self, that marks the
                        member as failed. It is checked before readiness. A missing field means
                        not failed.
                      maxLength: 4096
                      type: string
                    ignoreFields:
                      description: |-
                        ignoreFields are set when the object is created, and are left to others
                        afterwards.
                      items:
                        description: IgnoredField is a field that is left to others
                          once the object exists.
                        properties:
                          path:
                            description: path is a JSON pointer into the template,
                              such as /spec/replicas.
                            maxLength: 1024
                            pattern: ^/
                            type: string
                          target:
                            description: |-
                              target picks some objects of a member that has many. Without it, all are
                              meant.
                            properties:
                              kind:
                                description: kind is the objects' kind, such as Deployment.
                                type: string
                              name:
                                description: name is the objects' name.
                                type: string
                            type: object
                        required:
                        - path
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    mergeLists:
                      description: |-
                        mergeLists lets Shared members each own some entries of a list that
                        Kubernetes treats as atomic.
                      items:
                        description: MergedList is a list whose entries are owned
                          one by one.
                        properties:
                          key:
                            description: key is the field that tells the entries apart,
                              such as host.
                            maxLength: 253
                            minLength: 1
                            type: string
                          path:
                            description: |-
                              path is a JSON pointer to the list, such as /spec/rules. It cannot lead
                              through another list.
                            maxLength: 1024
                            pattern: ^/
                            type: string
                        required:
                        - key
                        - path
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: name is unique in the stack. Renaming a member
                        touches no object.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    onRemoval:
                      description: |-
                        onRemoval says what becomes of the object when the member, the cluster or
                        the stack goes. If neither the member nor the stack sets it, what the
                        stack created is deleted, except Namespaces, CustomResourceDefinitions,
                        PersistentVolumeClaims and PersistentVolumes.
                      enum:
                      - Delete
                      - Keep
                      type: string
                    overrides:
                      description: |-
                        overrides change the object in some clusters. All that match apply, in
                        list order.
                      items:
                        description: |-
                          Override patches objects in the clusters that it matches. With neither
                          clusterName nor clusterSelector, it matches every cluster.
                        properties:
                          clusterName:
                            description: clusterName matches one cluster.
                            maxLength: 253
                            type: string
                          clusterOverrides:
                            description: |-
                              clusterOverrides are JSON patch operations, applied in list order. They
                              cannot change an object's apiVersion, kind, namespace or name.
                            items:
                              description: Patch is one JSON patch operation (RFC
                                6902).
                              properties:
                                op:
                                  description: |-
                                    op is add, remove or replace. The default is replace, which needs the
                                    field to be there.
                                  enum:
                                  - add
                                  - remove
                                  - replace
                                  type: string
                                path:
                                  description: |-
                                    path is a JSON pointer, such as /spec/replicas. In a key, write / as ~1
                                    and ~ as ~0.
                                  maxLength: 1024
                                  pattern: ^/
                                  type: string
                                value:
                                  description: value is any JSON value. add and replace
                                    need one.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - path
                              type: object
                            maxItems: 256
                            type: array
                            x-kubernetes-list-type: atomic
                          clusterSelector:
                            description: clusterSelector matches clusters by label.
                            properties:
                              matchExpressions:
                                description: matchExpressions is a list of label selector
                                  requirements. The requirements are ANDed.
                                items:
                                  description: |-
                                    A label selector requirement is a selector that contains values, a key, and an operator that
                                    relates the key and values.
                                  properties:
                                    key:
                                      description: key is the label key that the selector
                                        applies to.
                                      type: string
                                    operator:
                                      description: |-
                                        operator represents a key's relationship to a set of values.
                                        Valid operators are In, NotIn, Exists and DoesNotExist.
                                      type: string
                                    values:
                                      description: |-
                                        values is an array of string values. If the operator is In or NotIn,
                                        the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                        the values array must be empty. This array is replaced during a strategic
                                        merge patch.
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - key
                                  - operator
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              matchLabels:
                                additionalProperties:
                                  type: string
                                description: |-
                                  matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                  map is equivalent to an element of matchExpressions, whose key field is "key", the
                                  operator is "In", and the values array contains only "value". The requirements are ANDed.
                                type: object
                            type: object
                            x-kubernetes-map-type: atomic
                          images:
                            description: |-
                              images rewrite the images of pod templates, after clusterOverrides. The
                              first that matches applies.
                            items:
                              description: ImageRewrite replaces the start of an image's
                                name.
                              properties:
                                from:
                                  description: from is a prefix of the image as it
                                    is written, such as example.org/.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                to:
                                  description: to replaces that prefix.
                                  maxLength: 1024
                                  type: string
                              required:
                              - from
                              - to
                              type: object
                            maxItems: 64
                            type: array
                            x-kubernetes-list-type: atomic
                          target:
                            description: |-
                              target picks some objects of a member that has many. Without it, all are
                              patched.
                            properties:
                              kind:
                                description: kind is the objects' kind, such as Deployment.
                                type: string
                              name:
                                description: name is the objects' name.
                                type: string
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: set clusterName or clusterSelector, not both
                          rule: '!(has(self.clusterName) && has(self.clusterSelector))'
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: atomic
                    ownership:
                      description: |-
                        ownership says how the member treats an object that already exists. With
                        Exclusive, the default, it writes nothing and reports a Conflict. With
                        Adopt it takes the object over, unless another stack holds it. With Shared
                        it owns only the fields in its template, which may be partial, and when it
                        goes they get back the values that they had.
                      enum:
                      - Exclusive
                      - Adopt
                      - Shared
                      type: string
                    placement:
                      description: placement narrows the stack's placement for this
                        member.
                      properties:
                        clusterSelector:
                          description: |-
                            clusterSelector selects clusters by the labels of their KubeFedCluster. {}
                            selects all.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        clusters:
                          description: |-
                            clusters names the clusters. When present, even if empty, clusterSelector
                            is ignored.
                          items:
                            description: ClusterReference names a joined cluster.
                            properties:
                              name:
                                description: name is the name of the KubeFedCluster.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 5000
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    readyWhen:
                      description: |-
                        readyWhen replaces the built-in health rule. It is a CEL expression over
                        the live object, self, such as self.status.phase == "Running". A missing
                        field means not yet.
                      maxLength: 4096
                      type: string
                    recreate:
                      description: |-
                        recreate deletes the object and creates it again when an immutable field
                        changes. The default is true for Jobs only. A running Job finishes first.
                      type: boolean
                    ref:
                      description: |-
                        ref names an object on the hub, in the stack's namespace, which is
                        followed as it changes. While it is missing, the stack waits.
                      properties:
                        apiVersion:
                          description: apiVersion is the version at which objects
                            are read and applied.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          description: kind is the objects' kind, such as Secret.
                          maxLength: 63
                          minLength: 1
                          type: string
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    replicas:
                      description: |-
                        replicas divides the member's workload among clusters. A cluster whose
                        share is zero gets neither it nor the members connected only to it.
                      properties:
                        clusters:
                          additionalProperties:
                            description: ReplicaPreference is one cluster's claim
                              on a workload's replicas.
                            properties:
                              maxReplicas:
                                description: maxReplicas is the most that the cluster
                                  gets. The default is no limit.
                                format: int32
                                minimum: 0
                                type: integer
                              minReplicas:
                                description: minReplicas are given first, as far as
                                  the total goes.
                                format: int32
                                minimum: 0
                                type: integer
                              weight:
                                description: weight is the cluster's part of the total.
                                  The default is 1.
                                format: int32
                                minimum: 0
                                type: integer
                            type: object
                          description: |-
                            clusters has a preference by cluster name, and under * for all others. A
                            cluster with neither gets none. Without it, all have the same weight.
                          maxProperties: 5000
                          type: object
                        rebalance:
                          description: |-
                            rebalance moves running replicas when the weights call for it. Without
                            it, they stay where they are.
                          type: boolean
                        total:
                          description: total is the number of replicas in all clusters
                            together.
                          format: int32
                          maximum: 100000
                          minimum: 0
                          type: integer
                      required:
                      - total
                      type: object
                    selector:
                      description: |-
                        selector takes every object of a kind on the hub, in the stack's
                        namespace, that has some labels. A workload on the hub also runs there.
                      properties:
                        apiVersion:
                          description: apiVersion is the version at which objects
                            are read and applied.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          description: kind is the objects' kind, such as Secret.
                          maxLength: 63
                          minLength: 1
                          type: string
                        labelSelector:
                          description: labelSelector picks the objects. {} picks all
                            of the kind.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - apiVersion
                      - kind
                      - labelSelector
                      type: object
                    template:
                      description: |-
                        template is one unmodified Kubernetes object of any kind, or a List of
                        them. A namespaced object that names no namespace goes into the stack's.
                        In its strings, $(fedstack.cluster.name) and
                        $(fedstack.cluster.labels.KEY) are replaced for each cluster.
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of template, ref, selector and bundle
                    rule: '[has(self.template), has(self.ref), has(self.selector),
                      has(self.bundle)].exists_one(set, set)'
                  - fieldPath: .dependsOn
                    message: a member cannot depend on itself
                    rule: '!has(self.dependsOn) || !(self.name in self.dependsOn)'
                  - fieldPath: .mergeLists
                    message: 'mergeLists needs ownership: Shared'
                    rule: '!has(self.mergeLists) || has(self.ownership) && self.ownership
                      == ''Shared'''
                maxItems: 2000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: the members have more than 170000 dependsOn entries in
                    all, which is the limit for a stack
                  rule: 'self.map(m, has(m.dependsOn) ? size(m.dependsOn) : 0).sum()
                    <= 170000'
                - messageExpression: '''member %s: dependsOn names a member that the
                    stack does not have''.format([self.transformMapEntry(i, m, {m.name:
                    true})].map(names, self.filter(m, has(m.dependsOn) && !m.dependsOn.all(d,
                    d in names))[0].name))'
                  rule: 'self.map(m, has(m.dependsOn) ? size(m.dependsOn) : 0).sum()
                    > 100000 || [self.transformMapEntry(i, m, {m.name: true})].all(names,
                    self.all(m, !has(m.dependsOn) || m.dependsOn.all(d, d in names)))'
              onRemoval:
                description: |-
                  onRemoval is the default for members that set none. Delete here still
                  spares Namespaces, CustomResourceDefinitions, PersistentVolumeClaims and
                  PersistentVolumes.
                enum:
                - Delete
                - Keep
                type: string
              overrides:
                description: |-
                  overrides are as on a member, for every object that their target picks.
                  They apply before the member's own.
                items:
                  description: |-
                    Override patches objects in the clusters that it matches. With neither
                    clusterName nor clusterSelector, it matches every cluster.
                  properties:
                    clusterName:
                      description: clusterName matches one cluster.
                      maxLength: 253
                      type: string
                    clusterOverrides:
                      description: |-
                        clusterOverrides are JSON patch operations, applied in list order. They
                        cannot change an object's apiVersion, kind, namespace or name.
                      items:
                        description: Patch is one JSON patch operation (RFC 6902).
                        properties:
                          op:
                            description: |-
                              op is add, remove or replace. The default is replace, which needs the
                              field to be there.
                            enum:
                            - add
                            - remove
                            - replace
                            type: string
                          path:
                            description: |-
                              path is a JSON pointer, such as /spec/replicas. In a key, write / as ~1
                              and ~ as ~0.
                            maxLength: 1024
                            pattern: ^/
                            type: string
                          value:
                            description: value is any JSON value. add and replace
                              need one.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - path
                        type: object
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    clusterSelector:
                      description: clusterSelector matches clusters by label.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    images:
                      description: |-
                        images rewrite the images of pod templates, after clusterOverrides. The
                        first that matches applies.
                      items:
                        description: ImageRewrite replaces the start of an image's
                          name.
                        properties:
                          from:
                            description: from is a prefix of the image as it is written,
                              such as example.org/.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          to:
                            description: to replaces that prefix.
                            maxLength: 1024
                            type: string
                        required:
                        - from
                        - to
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    target:
                      description: |-
                        target picks some objects of a member that has many. Without it, all are
                        patched.
                      properties:
                        kind:
                          description: kind is the objects' kind, such as Deployment.
                          type: string
                        name:
                          description: name is the objects' name.
                          type: string
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set clusterName or clusterSelector, not both
                    rule: '!(has(self.clusterName) && has(self.clusterSelector))'
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              placement:
                description: placement selects the clusters that get the stack. Without
                  it, none does.
                properties:
                  clusterSelector:
                    description: |-
                      clusterSelector selects clusters by the labels of their KubeFedCluster. {}
                      selects all.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  clusters:
                    description: |-
                      clusters names the clusters. When present, even if empty, clusterSelector
                      is ignored.
                    items:
                      description: ClusterReference names a joined cluster.
                      properties:
                        name:
                          description: name is the name of the KubeFedCluster.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              protection:
                description: |-
                  protection makes each cluster's own API server refuse changes to the
                  stack's objects by anyone else. It needs cluster access, and Kubernetes
                  1.30 or later.
                properties:
                  exemptGroups:
                    description: exemptGroups are not restricted.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  exemptUsers:
                    description: |-
                      exemptUsers are not restricted. Write a ServiceAccount as
                      system:serviceaccount:NAMESPACE:NAME.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: |-
                      mode is DenyDelete, or DenyWriteAndDelete to refuse changes as well.
                      Status updates and the removal of finalizers are always allowed.
                    enum:
                    - DenyDelete
                    - DenyWriteAndDelete
                    type: string
                required:
                - mode
                type: object
              removalDelay:
                description: |-
                  removalDelay is how long a cluster keeps its objects after a selector
                  stops matching it, so that a label removed by mistake can be put back.
                  Dropping a name from placement.clusters acts at once. The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                    && duration(self) >= duration('0s')
              revisionHistoryLimit:
                description: |-
                  revisionHistoryLimit is how many earlier revisions the hub keeps, besides
                  those that a cluster still uses. The default is 10.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              rollout:
                description: |-
                  rollout takes each new revision through the fleet in stages. Without it,
                  all clusters get it at once.
                properties:
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxFailures is the count or percentage of clusters that may fail while
                      the rollout goes on. The default is 0.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  onFailure:
                    description: |-
                      onFailure is Pause, the default, or Rollback, which returns every cluster
                      to the last completed revision. With no such revision, it pauses.
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  progressDeadline:
                    description: |-
                      progressDeadline is how long a cluster may take to become ready before it
                      counts as failed. The default is 10m, and 0 is no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  stages:
                    description: |-
                      stages come one after another. A cluster belongs to the first that
                      matches it, and the rest form a last one.
                    items:
                      description: Stage is some clusters that get a revision before
                        the later ones do.
                      properties:
                        approval:
                          description: |-
                            approval holds the stage until the revision is approved for it, with
                            fedstackctl rollout approve.
                          type: boolean
                        clusterSelector:
                          description: |-
                            clusterSelector picks among the clusters that no earlier stage has.
                            Without it, the stage has them all.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        maxConcurrent:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            maxConcurrent is the count or percentage of the stage's clusters that are
                            updated at one time. The default is all.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                        name:
                          description: name is unique among the stages.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        soak:
                          description: |-
                            soak is how long the stage's clusters must stay ready before the next
                            stage starts. One that turns unhealthy meanwhile has failed.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration such as 30s, 5m or 1h30m
                            rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                              && duration(self) >= duration('0s')
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              serviceAccountName:
                description: |-
                  serviceAccountName makes the stack write to each cluster as this
                  ServiceAccount of the stack's namespace there, and never with wider
                  rights.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                description: suspend stops all writes to clusters, removal included.
                  Status stays live.
                type: boolean
            type: object
          status:
            default:
              observedGeneration: 0
            description: status says how far the stack has come, cluster by cluster.
            properties:
              clusters:
                description: |-
                  clusters lists at most 50 clusters, those that are not ready first. The
                  StackBindings in the stack's namespace have them all.
                items:
                  description: ClusterStatus is the state of a stack in one cluster.
                  properties:
                    message:
                      description: message gives the cause of the state.
                      type: string
                    name:
                      description: name is the name of the cluster.
                      type: string
                    state:
                      description: |-
                        state is Ready, Progressing, Waiting, Pending, Suspended, Conflict,
                        Failed, Removing or Unreachable.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: conditions are Ready, Reconciling and Stalled, as kstatus
                  defines them.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: history lists the revisions that the hub keeps, newest
                  first.
                items:
                  description: RevisionStatus is one revision that the hub keeps.
                  properties:
                    completedBefore:
                      description: |-
                        completedBefore is true when the same content once completed, although
                        outcome does not say so now.
                      type: boolean
                    created:
                      description: created is when the revision got its number.
                      format: date-time
                      type: string
                    number:
                      description: number rises with each change of the stack's content.
                      format: int64
                      type: integer
                    outcome:
                      description: outcome is Complete or RolledBack, once it is either.
                      type: string
                    revision:
                      description: revision is the hash of the content.
                      type: string
                  required:
                  - created
                  - number
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: message is what most needs attention, or is empty.
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status
                  describes.
                format: int64
                type: integer
              readyClusters:
                description: |-
                  readyClusters is "ready/placed", for kubectl get. Programs should read
                  summary.
                type: string
              revision:
                description: |-
                  revision is the number of the latest revision. It rises when the stack's
                  content changes.
                format: int64
                type: integer
              rollout:
                description: rollout is set for a stack that has spec.rollout, or
                  is paused or undone.
                properties:
                  message:
                    description: message says what it waits for.
                    type: string
                  phase:
                    description: |-
                      phase is RollingOut, Soaking, AwaitingApproval, Paused, RolloutFailed,
                      ImpossibleStages, RolledBack or Complete.
                    type: string
                  stage:
                    description: stage is the name of the stage that it is in.
                    type: string
                  updated:
                    description: updated counts the clusters that have been given
                      the latest revision.
                    format: int32
                    type: integer
                required:
                - phase
                - updated
                type: object
              summary:
                description: summary counts all clusters by state.
                properties:
                  conflict:
                    description: conflict counts clusters in which an object belongs
                      to someone else.
                    format: int32
                    type: integer
                  failed:
                    description: failed counts clusters in which a member has failed.
                    format: int32
                    type: integer
                  pending:
                    description: pending counts clusters whose turn in a rollout has
                      not come.
                    format: int32
                    type: integer
                  progressing:
                    description: |-
                      progressing counts clusters in which members are being applied or are not
                      yet healthy.
                    format: int32
                    type: integer
                  ready:
                    description: ready counts clusters in which every member is applied
                      and healthy.
                    format: int32
                    type: integer
                  removing:
                    description: |-
                      removing counts clusters from which objects are being removed, or soon
                      will be.
                    format: int32
                    type: integer
                  suspended:
                    description: suspended counts clusters to which nothing is written.
                    format: int32
                    type: integer
                  total:
                    description: |-
                      total is the number of clusters that the stack is placed in or is still
                      leaving.
                    format: int32
                    type: integer
                  unreachable:
                    description: unreachable counts clusters that the hub cannot talk
                      to.
                    format: int32
                    type: integer
                  waiting:
                    description: waiting counts clusters in which a dependency holds
                      a member back.
                    format: int32
                    type: integer
                required:
                - ready
                - total
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
