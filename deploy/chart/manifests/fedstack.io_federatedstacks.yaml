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
          FederatedStack is a group of Kubernetes objects with dependencies among
          them. Each object is applied to each selected cluster once its
          dependencies are met there. Objects are deleted in reverse order.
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
              spec lists the objects of the stack, their dependencies, and the clusters
              to apply them to.
            properties:
              dependencies:
                description: |-
                  dependencies lists objects outside the stack that all members wait for. No
                  member is applied to a cluster until they are met for that cluster.
                properties:
                  inKubefedCluster:
                    description: |-
                      inKubefedCluster lists FederatedStacks, or KubeFed's federated objects, to
                      wait for on the hub.
                    items:
                      description: |-
                        HubDependency is a FederatedStack, one of its members, or a KubeFed
                        federated object to wait for.
                      properties:
                        apiVersion:
                          description: |-
                            apiVersion is the object's API version, such as apps/v1. It is required
                            only when several API groups have this kind.
                          maxLength: 317
                          type: string
                        kind:
                          description: kind is the object's kind, such as Deployment.
                          maxLength: 63
                          minLength: 1
                          type: string
                        member:
                          description: member limits a dependency on a FederatedStack
                            to one of its members.
                          maxLength: 63
                          type: string
                        name:
                          description: name is the object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: |-
                            namespace is the object's namespace. It defaults to the stack's namespace.
                            Omit it for a cluster-scoped kind.
                          maxLength: 63
                          type: string
                        optional:
                          description: |-
                            optional skips the dependency in clusters where its target is not placed.
                            By default, those clusters wait.
                          type: boolean
                        readyWhen:
                          description: |-
                            readyWhen is a CEL expression in which self is the object on the hub. It
                            must be true in addition to until.
                          maxLength: 4096
                          type: string
                        revision:
                          description: |-
                            revision says which revision of the target FederatedStack meets the
                            dependency. With Latest (the default), a revision of this stack that has
                            never completed waits in a cluster until the target's latest revision has
                            reached that cluster, and keeps waiting if that revision was rolled back.
                            If member is set, only revisions that change that member count. With Any,
                            any revision that is ready in the cluster meets the dependency.
                          enum:
                          - Latest
                          - Any
                          type: string
                        scope:
                          description: |-
                            scope says where the dependency must be met: in the cluster that is being
                            applied to (SameCluster, the default), or in every cluster where its
                            target is placed (AllClusters).
                          enum:
                          - SameCluster
                          - AllClusters
                          type: string
                        until:
                          description: |-
                            until is the state to wait for: Applied or Ready. It defaults to Ready for
                            a stack, and to Applied for a KubeFed object.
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
                      inTargetCluster lists objects to wait for in the cluster that the stack is
                      applied to. FedStack does not have to manage them.
                    items:
                      description: |-
                        ClusterDependency is an object to wait for in the cluster that the stack
                        is applied to.
                      properties:
                        apiVersion:
                          description: |-
                            apiVersion is the object's API version, such as apps/v1. It is required
                            only when several API groups have this kind.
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
                          description: |-
                            namespace is the object's namespace. It defaults to the stack's namespace.
                            Omit it for a cluster-scoped kind.
                          maxLength: 63
                          type: string
                        readyWhen:
                          description: |-
                            readyWhen is a CEL expression in which self is the object. It replaces the
                            built-in health check, and implies until: Ready.
                          maxLength: 4096
                          type: string
                        until:
                          description: |-
                            until is the state to wait for: Exists (the default) or Ready. An object
                            that is being deleted does not count as existing. A
                            CustomResourceDefinition counts as existing once it is established.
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
              drift:
                description: |-
                  drift says which changes to the stack's objects are reverted. Owned (the
                  default) restores the fields that the manifests set. Strict also removes
                  fields that were added with kubectl, but not those that a controller or
                  kubectl rollout restart added, nor finalizers, ignoreFields, or anything
                  of a Shared member.
                enum:
                - Owned
                - Strict
                type: string
              failover:
                description: |-
                  failover moves divided replicas away from a cluster that stays
                  unreachable. If it is not set, they are not moved.
                properties:
                  after:
                    description: |-
                      after is how long a cluster must be unreachable, while another cluster is
                      reachable, before its replicas are moved. The default is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                type: object
              healthChecks:
                description: |-
                  healthChecks define when objects of a kind are ready or have failed. A
                  member's own readyWhen and failedWhen take precedence.
                items:
                  description: |-
                    HealthCheck defines when the stack's objects of one kind are ready or have
                    failed. The first check that matches an object is used.
                  properties:
                    apiVersion:
                      description: |-
                        apiVersion limits the check to objects whose manifest has this API
                        version.
                      maxLength: 317
                      type: string
                    failedWhen:
                      description: |-
                        failedWhen is a CEL expression that is true when the live object, self,
                        has failed. It works like a member's failedWhen.
                      maxLength: 4096
                      type: string
                    kind:
                      description: kind is the kind of the objects to check.
                      maxLength: 63
                      minLength: 1
                      type: string
                    readyWhen:
                      description: |-
                        readyWhen is a CEL expression that is true when the live object, self, is
                        ready. It works like a member's readyWhen.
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
                  maxUnreachable is the number or percentage of clusters that can be
                  unreachable while the stack is still Ready and a rollout still proceeds.
                  The default is 0.
                pattern: ^(100|[1-9]?[0-9])%$
                x-kubernetes-int-or-string: true
              members:
                description: |-
                  members lists the entries of the stack, each with one or more objects. The
                  order of this list has no effect; use dependsOn to order members. All
                  members together can have at most 170,000 dependsOn entries.
                items:
                  description: |-
                    Member is one entry of a stack. Its objects come from exactly one of
                    template, ref, selector, bundle, chart and artifact.
                  properties:
                    artifact:
                      description: |-
                        artifact reads manifests or a kustomization from an OCI artifact or a Flux
                        source.
                      properties:
                        allowEmpty:
                          description: |-
                            allowEmpty lets an artifact that had objects yield none, which removes
                            them. Otherwise the member fails, and keeps them.
                          type: boolean
                        insecure:
                          description: insecure connects to an OCI registry with plain
                            HTTP.
                          type: boolean
                        interval:
                          description: |-
                            interval is how often a version, a range or a tag is looked up again. A new
                            digest is a new revision. The default is 10m.
                          maxLength: 32
                          pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        path:
                          description: |-
                            path is a directory in the Flux source or the OCI artifact. The default is
                            its root.
                          maxLength: 1024
                          type: string
                        secretRef:
                          description: |-
                            secretRef names a Secret in the stack's namespace with the credentials for
                            url: a Docker config, or a username and a password. It may have a ca.crt.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        sourceRef:
                          description: sourceRef names a Flux source in the stack's
                            namespace.
                          properties:
                            kind:
                              description: kind is GitRepository, OCIRepository, Bucket
                                or HelmChart.
                              enum:
                              - GitRepository
                              - OCIRepository
                              - Bucket
                              - HelmChart
                              type: string
                            name:
                              description: name is the object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        url:
                          description: |-
                            url is an OCI repository, such as oci://registry.example.com/charts/db,
                            with an optional tag or digest. For a chart, it can also be the URL of an
                            HTTP repository.
                          maxLength: 2048
                          pattern: ^(oci|https?)://
                          type: string
                        version:
                          description: |-
                            version is a version or a semver range, such as 16.4.x. The highest match
                            is pinned in the stack's revision by its digest.
                          maxLength: 256
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of url and sourceRef
                        rule: has(self.url) != has(self.sourceRef)
                    bundle:
                      description: |-
                        bundle reads manifests from ConfigMaps or Secrets in the stack's namespace
                        on the hub.
                      properties:
                        digest:
                          description: |-
                            digest is "sha256:" followed by the SHA-256 of all the files as they are
                            stored, in the order of names and then of keys. The stack waits while the
                            content does not match, so that changes to several ConfigMaps or Secrets
                            take effect together.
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
                            names lists the ConfigMaps or Secrets. While any of them does not exist,
                            the stack waits.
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
                    chart:
                      description: |-
                        chart is a Helm chart. It is rendered in each cluster once the member's
                        dependencies are met there.
                      properties:
                        allowEmpty:
                          description: |-
                            allowEmpty lets a chart that had objects in a cluster yield none, which
                            removes them. Otherwise the member fails, and keeps them.
                          type: boolean
                        archive:
                          description: |-
                            archive reads a packaged chart from ConfigMaps or Secrets in the stack's
                            namespace on the hub. Their values, in order, form one .tgz file.
                          properties:
                            digest:
                              description: |-
                                digest is "sha256:" followed by the SHA-256 of all the files as they are
                                stored, in the order of names and then of keys. The stack waits while the
                                content does not match, so that changes to several ConfigMaps or Secrets
                                take effect together.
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
                                names lists the ConfigMaps or Secrets. While any of them does not exist,
                                the stack waits.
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
                        insecure:
                          description: insecure connects to an OCI registry with plain
                            HTTP.
                          type: boolean
                        interval:
                          description: |-
                            interval is how often a version, a range or a tag is looked up again. A new
                            digest is a new revision. The default is 10m.
                          maxLength: 32
                          pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$
                          type: string
                        name:
                          description: name is the chart's name in an HTTP repository.
                          maxLength: 253
                          type: string
                        namespace:
                          description: |-
                            namespace is .Release.Namespace in the templates, and the namespace of the
                            objects that name none. The default is the stack's.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        path:
                          description: |-
                            path is a directory in the Flux source or the OCI artifact. The default is
                            its root.
                          maxLength: 1024
                          type: string
                        releaseName:
                          description: |-
                            releaseName is .Release.Name in the templates. The default is the chart's
                            name.
                          maxLength: 53
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        secretRef:
                          description: |-
                            secretRef names a Secret in the stack's namespace with the credentials for
                            url: a Docker config, or a username and a password. It may have a ca.crt.
                          properties:
                            name:
                              description: name is the Secret's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        sourceRef:
                          description: sourceRef names a Flux source in the stack's
                            namespace.
                          properties:
                            kind:
                              description: kind is GitRepository, OCIRepository, Bucket
                                or HelmChart.
                              enum:
                              - GitRepository
                              - OCIRepository
                              - Bucket
                              - HelmChart
                              type: string
                            name:
                              description: name is the object's name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        url:
                          description: |-
                            url is an OCI repository, such as oci://registry.example.com/charts/db,
                            with an optional tag or digest. For a chart, it can also be the URL of an
                            HTTP repository.
                          maxLength: 2048
                          pattern: ^(oci|https?)://
                          type: string
                        values:
                          description: |-
                            values are merged over the chart's own and those of valuesFrom. In strings,
                            $(fedstack.cluster.name) and $(fedstack.cluster.labels.KEY) are replaced
                            for each cluster.
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-preserve-unknown-fields: true
                        valuesFrom:
                          description: |-
                            valuesFrom reads values from ConfigMaps and Secrets in the stack's
                            namespace on the hub, and merges them in list order. A change to them is a
                            new revision.
                          items:
                            description: ValuesReference names a values file in a
                              ConfigMap or a Secret.
                            properties:
                              key:
                                description: key is the key that holds the file. The
                                  default is values.yaml.
                                maxLength: 253
                                type: string
                              kind:
                                description: kind is ConfigMap or Secret.
                                enum:
                                - ConfigMap
                                - Secret
                                type: string
                              name:
                                description: name is the object's name. While it does
                                  not exist, the stack waits.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: atomic
                        version:
                          description: |-
                            version is a version or a semver range, such as 16.4.x. The highest match
                            is pinned in the stack's revision by its digest.
                          maxLength: 256
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of url, sourceRef and archive
                        rule: '[has(self.url), has(self.sourceRef), has(self.archive)].exists_one(set,
                          set)'
                    deleteHooks:
                      description: |-
                        deleteHooks says whether the member's pre-delete and post-delete hooks run
                        when it is removed from a cluster: Run or Skip. The default is Run for a
                        chart, and otherwise Skip. Skip takes effect at once, even while the stack
                        is being deleted.
                      enum:
                      - Run
                      - Skip
                      type: string
                    dependencies:
                      description: |-
                        dependencies lists objects outside the stack that this member waits for.
                        The member is not applied to a cluster until they are met for that
                        cluster.
                      properties:
                        inKubefedCluster:
                          description: |-
                            inKubefedCluster lists FederatedStacks, or KubeFed's federated objects, to
                            wait for on the hub.
                          items:
                            description: |-
                              HubDependency is a FederatedStack, one of its members, or a KubeFed
                              federated object to wait for.
                            properties:
                              apiVersion:
                                description: |-
                                  apiVersion is the object's API version, such as apps/v1. It is required
                                  only when several API groups have this kind.
                                maxLength: 317
                                type: string
                              kind:
                                description: kind is the object's kind, such as Deployment.
                                maxLength: 63
                                minLength: 1
                                type: string
                              member:
                                description: member limits a dependency on a FederatedStack
                                  to one of its members.
                                maxLength: 63
                                type: string
                              name:
                                description: name is the object's name.
                                maxLength: 253
                                minLength: 1
                                type: string
                              namespace:
                                description: |-
                                  namespace is the object's namespace. It defaults to the stack's namespace.
                                  Omit it for a cluster-scoped kind.
                                maxLength: 63
                                type: string
                              optional:
                                description: |-
                                  optional skips the dependency in clusters where its target is not placed.
                                  By default, those clusters wait.
                                type: boolean
                              readyWhen:
                                description: |-
                                  readyWhen is a CEL expression in which self is the object on the hub. It
                                  must be true in addition to until.
                                maxLength: 4096
                                type: string
                              revision:
                                description: |-
                                  revision says which revision of the target FederatedStack meets the
                                  dependency. With Latest (the default), a revision of this stack that has
                                  never completed waits in a cluster until the target's latest revision has
                                  reached that cluster, and keeps waiting if that revision was rolled back.
                                  If member is set, only revisions that change that member count. With Any,
                                  any revision that is ready in the cluster meets the dependency.
                                enum:
                                - Latest
                                - Any
                                type: string
                              scope:
                                description: |-
                                  scope says where the dependency must be met: in the cluster that is being
                                  applied to (SameCluster, the default), or in every cluster where its
                                  target is placed (AllClusters).
                                enum:
                                - SameCluster
                                - AllClusters
                                type: string
                              until:
                                description: |-
                                  until is the state to wait for: Applied or Ready. It defaults to Ready for
                                  a stack, and to Applied for a KubeFed object.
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
                            inTargetCluster lists objects to wait for in the cluster that the stack is
                            applied to. FedStack does not have to manage them.
                          items:
                            description: |-
                              ClusterDependency is an object to wait for in the cluster that the stack
                              is applied to.
                            properties:
                              apiVersion:
                                description: |-
                                  apiVersion is the object's API version, such as apps/v1. It is required
                                  only when several API groups have this kind.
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
                                description: |-
                                  namespace is the object's namespace. It defaults to the stack's namespace.
                                  Omit it for a cluster-scoped kind.
                                maxLength: 63
                                type: string
                              readyWhen:
                                description: |-
                                  readyWhen is a CEL expression in which self is the object. It replaces the
                                  built-in health check, and implies until: Ready.
                                maxLength: 4096
                                type: string
                              until:
                                description: |-
                                  until is the state to wait for: Exists (the default) or Ready. An object
                                  that is being deleted does not count as existing. A
                                  CustomResourceDefinition counts as existing once it is established.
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
                        dependsOn names the members that must be ready first, at the same revision
                        and in the same cluster. A member that is not placed in that cluster must
                        be ready in every cluster where it is placed.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                    failedWhen:
                      description: |-
                        failedWhen is a CEL expression in which self is the live object. When it
                        is true, the member has failed. It is evaluated before readiness. If it
                        reads a field that is missing, the object has not failed.
                      maxLength: 4096
                      type: string
                    ignoreFields:
                      description: |-
                        ignoreFields lists fields that are set only when an object is created.
                        Afterwards, other users and controllers can change them.
                      items:
                        description: IgnoredField is a field that is set only when
                          its object is created.
                        properties:
                          path:
                            description: path is a JSON pointer into the template,
                              such as /spec/replicas.
                            maxLength: 1024
                            pattern: ^/
                            type: string
                          target:
                            description: |-
                              target selects some of the member's objects. If it is not set, the field
                              is ignored in all of them.
                            properties:
                              kind:
                                description: kind is the kind of the objects, such
                                  as Deployment.
                                type: string
                              name:
                                description: name is the name of the objects.
                                type: string
                            type: object
                        required:
                        - path
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    inputs:
                      description: |-
                        inputs are values from other members, in this stack or another, and in
                        this cluster or others. The member waits for them, and is updated when
                        they change.
                      items:
                        description: |-
                          Input takes the value of another member's output. It is also a dependency
                          on that member.
                        properties:
                          member:
                            description: member is the name of the member that has
                              the output.
                            maxLength: 63
                            minLength: 1
                            type: string
                          name:
                            description: |-
                              name identifies the input, and must be unique in the member.
                              $(fedstack.inputs.NAME) stands for its value in the member's objects, in
                              overrides and in a chart's values.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          namespace:
                            description: |-
                              namespace is the namespace of that stack. It defaults to this stack's. The
                              output of another namespace must list this one in exportTo.
                            maxLength: 63
                            type: string
                          output:
                            description: output is the name of the output.
                            maxLength: 63
                            minLength: 1
                            type: string
                          scope:
                            description: |-
                              scope says which clusters the value is taken from. With SameCluster (the
                              default), that is this cluster if the member is placed here. Otherwise it
                              is the clusters where the member is placed, which must all have the same
                              value. AllClusters gives a list of {cluster, value}, sorted by cluster.
                            enum:
                            - SameCluster
                            - AllClusters
                            type: string
                          stack:
                            description: stack is the name of that member's stack.
                              The default is this stack.
                            maxLength: 253
                            type: string
                          value:
                            description: |-
                              value is a CEL expression that turns the output's value, or the list, into
                              the input's. It reads that as self.
                            maxLength: 4096
                            type: string
                        required:
                        - member
                        - name
                        - output
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    mergeLists:
                      description: |-
                        mergeLists lets several members each own some entries of a list that
                        server-side apply treats as atomic. It requires ownership: Shared.
                      items:
                        description: MergedList is a list whose entries are owned
                          individually.
                        properties:
                          key:
                            description: key is the field that identifies an entry
                              of the list, such as host.
                            maxLength: 253
                            minLength: 1
                            type: string
                          path:
                            description: |-
                              path is a JSON pointer to the list, such as /spec/rules. It cannot point
                              into another list.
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
                      description: |-
                        name identifies the member, and must be unique in the stack. Renaming a
                        member does not change or recreate its objects.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    onRemoval:
                      description: |-
                        onRemoval says what happens to the member's objects when the member is
                        removed, a cluster is no longer selected, or the stack is deleted: Delete
                        or Keep. If neither the member nor the stack sets it, objects that the
                        stack created are deleted, except Namespaces, CustomResourceDefinitions,
                        PersistentVolumeClaims and PersistentVolumes.
                      enum:
                      - Delete
                      - Keep
                      type: string
                    outputs:
                      description: |-
                        outputs are values of the member's live object that other members can take
                        as inputs.
                      items:
                        description: |-
                          Output is a value that a member offers to other members. It is read from
                          the member's live object once the member is ready, and is kept current.
                        properties:
                          exportTo:
                            description: |-
                              exportTo lists the other namespaces of the hub whose stacks may read the
                              output. Removing a namespace stops new values from reaching it at once.
                            items:
                              maxLength: 63
                              type: string
                            maxItems: 256
                            type: array
                            x-kubernetes-list-type: atomic
                          name:
                            description: name identifies the output, and must be unique
                              in the member.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          sensitive:
                            description: |-
                              sensitive keeps the value out of every status, Event and log. It can then
                              go only into a Secret's data or a chart's values. The output of a Secret
                              is always sensitive. So is that of a chart that reads one, unless it reads
                              only an address.
                            type: boolean
                          target:
                            description: target selects the object, if the member
                              has several.
                            properties:
                              kind:
                                description: kind is the kind of the objects, such
                                  as Deployment.
                                type: string
                              name:
                                description: name is the name of the objects.
                                type: string
                            type: object
                          value:
                            description: |-
                              value is a CEL expression in which self is the live object, such as
                              self.status.loadBalancer.ingress[0].ip. If it reads a field that is
                              missing, or gives null, the output has no value yet.
                            maxLength: 4096
                            minLength: 1
                            type: string
                        required:
                        - name
                        - value
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    overrides:
                      description: |-
                        overrides patch the member's objects in some clusters. All matching
                        overrides are applied, in list order.
                      items:
                        description: |-
                          Override patches objects in the clusters that it matches. If neither
                          clusterName nor clusterSelector is set, it matches every cluster.
                        properties:
                          clusterName:
                            description: clusterName matches one cluster by name.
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
                                    op is add, remove or replace. The default is replace, which fails if the
                                    field does not exist.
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
                                  description: value is any JSON value. It is required
                                    for add and replace.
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
                              images rewrites the container images in pod templates, after
                              clusterOverrides are applied. For each image, the first matching entry is
                              used.
                            items:
                              description: ImageRewrite replaces a prefix of a container
                                image.
                              properties:
                                from:
                                  description: |-
                                    from is the prefix to replace, such as example.org/. It is compared with
                                    the image exactly as the manifest has it.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                                to:
                                  description: to is the new prefix.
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
                              target selects the objects to patch. If it is not set, all objects are
                              patched.
                            properties:
                              kind:
                                description: kind is the kind of the objects, such
                                  as Deployment.
                                type: string
                              name:
                                description: name is the name of the objects.
                                type: string
                            type: object
                          values:
                            description: |-
                              values are merged over the values of a chart. In the stack's overrides,
                              they apply to every chart. target does not affect them.
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                        type: object
                        x-kubernetes-validations:
                        - message: set clusterName or clusterSelector, not both
                          rule: '!(has(self.clusterName) && has(self.clusterSelector))'
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: atomic
                    ownership:
                      description: |-
                        ownership says what to do with an object that already exists in a cluster.
                        Exclusive leaves it unchanged and reports a Conflict. Adopt takes it over,
                        unless another stack owns it. Shared owns only the fields in the template,
                        which may be partial, and restores their original values when the member
                        is removed. The default is the stack's ownership, or else Exclusive.
                      enum:
                      - Exclusive
                      - Adopt
                      - Shared
                      type: string
                    placement:
                      description: |-
                        placement limits this member to some of the clusters that the stack's
                        placement selects.
                      properties:
                        clusterSelector:
                          description: |-
                            clusterSelector selects clusters by the labels of their KubeFedCluster.
                            The empty selector, {}, selects all clusters.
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
                            clusters selects clusters by name. If it is set, even to an empty list,
                            clusterSelector is ignored.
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
                        readyWhen replaces the built-in health check. It is a CEL expression in
                        which self is the live object, such as self.status.phase == "Running". If
                        it reads a field that is missing, the object is not ready yet.
                      maxLength: 4096
                      type: string
                    recreate:
                      description: |-
                        recreate deletes an object and creates it again when an immutable field
                        changes. It defaults to true for Jobs, and to false for other kinds. A
                        running Job is allowed to finish first.
                      type: boolean
                    ref:
                      description: |-
                        ref names an object in the stack's namespace on the hub to copy to the
                        clusters. Changes to it are propagated. While it does not exist, the stack
                        waits.
                      properties:
                        apiVersion:
                          description: apiVersion is the version at which objects
                            are read and applied.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          description: kind is the kind of the objects, such as Secret.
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
                        replicas divides the replicas of the member's workload among the clusters.
                        A cluster whose share is zero does not get the workload, or the members
                        that only it needs or that exist only for it.
                      properties:
                        clusters:
                          additionalProperties:
                            description: |-
                              ReplicaPreference has one cluster's weight and limits in the division of a
                              workload's replicas.
                            properties:
                              maxReplicas:
                                description: |-
                                  maxReplicas is the maximum number of replicas in the cluster. By default,
                                  there is no limit.
                                format: int32
                                minimum: 0
                                type: integer
                              minReplicas:
                                description: |-
                                  minReplicas is the number of replicas that the cluster gets before weights
                                  are considered, if the total is large enough.
                                format: int32
                                minimum: 0
                                type: integer
                              weight:
                                description: |-
                                  weight sets the cluster's share of the total, relative to the weights of
                                  the other clusters. The default is 1.
                                format: int32
                                minimum: 0
                                type: integer
                            type: object
                          description: |-
                            clusters has the weight and limits of each cluster, by cluster name. The
                            key * applies to all clusters that are not listed. A cluster that matches
                            no key gets no replicas. If clusters is not set, all clusters have the
                            same weight.
                          maxProperties: 5000
                          type: object
                        rebalance:
                          description: |-
                            rebalance moves running replicas between clusters to match the weights. By
                            default, running replicas stay where they are.
                          type: boolean
                        total:
                          description: total is the sum of the replicas in all clusters.
                          format: int32
                          maximum: 100000
                          minimum: 0
                          type: integer
                      required:
                      - total
                      type: object
                    restartOnConfigChange:
                      description: |-
                        restartOnConfigChange rolls the member's workloads when a ConfigMap or
                        Secret of the stack that their pods name changes. The default is the
                        stack's restartOnConfigChange, or else false.
                      type: boolean
                    selector:
                      description: |-
                        selector selects objects in the stack's namespace on the hub, by kind and
                        labels, to copy to the clusters. These are real objects, so a workload
                        among them also runs on the hub.
                      properties:
                        apiVersion:
                          description: apiVersion is the version at which objects
                            are read and applied.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          description: kind is the kind of the objects, such as Secret.
                          maxLength: 63
                          minLength: 1
                          type: string
                        labelSelector:
                          description: |-
                            labelSelector selects the objects by label. The empty selector, {},
                            selects all objects of the kind.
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
                        template is the manifest of one Kubernetes object of any kind, or of a
                        List of objects. The namespace of a namespaced object defaults to the
                        stack's. In string values, $(fedstack.cluster.name),
                        $(fedstack.cluster.labels.KEY) and $(fedstack.inputs.NAME) are replaced for
                        each cluster.
                      type: object
                      allOf: [{required: [apiVersion, kind]}]
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of template, ref, selector, bundle, chart
                      and artifact
                    rule: '[has(self.template), has(self.ref), has(self.selector),
                      has(self.bundle), has(self.chart), has(self.artifact)].exists_one(set,
                      set)'
                  - fieldPath: .dependsOn
                    message: a member cannot depend on itself
                    rule: '!has(self.dependsOn) || !(self.name in self.dependsOn)'
                  - fieldPath: .mergeLists
                    message: 'mergeLists needs ownership: Shared'
                    rule: '!has(self.mergeLists) || !has(self.ownership) || self.ownership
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
                    stack does not have''.format([url(''/?'' + dyn(self.map(m, m.name
                    + ''&'')).join()).getQuery()].map(names, self.filter(m, has(m.dependsOn)
                    && !m.dependsOn.all(d, d in names))[0].name))'
                  rule: 'self.map(m, has(m.dependsOn) ? size(m.dependsOn) : 0).sum()
                    > 100000 || [url(''/?'' + dyn(self.map(m, m.name + ''&'')).join()).getQuery()].all(names,
                    self.all(m, !has(m.dependsOn) || m.dependsOn.all(d, d in names)))'
              onRemoval:
                description: |-
                  onRemoval is the default for members that do not set it: Delete or Keep.
                  Delete does not apply to Namespaces, CustomResourceDefinitions,
                  PersistentVolumeClaims and PersistentVolumes unless it is set on their
                  member.
                enum:
                - Delete
                - Keep
                type: string
              overrides:
                description: |-
                  overrides patch the objects of all members in some clusters. They have the
                  same form as a member's overrides, and are applied before those.
                items:
                  description: |-
                    Override patches objects in the clusters that it matches. If neither
                    clusterName nor clusterSelector is set, it matches every cluster.
                  properties:
                    clusterName:
                      description: clusterName matches one cluster by name.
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
                              op is add, remove or replace. The default is replace, which fails if the
                              field does not exist.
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
                            description: value is any JSON value. It is required for
                              add and replace.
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
                        images rewrites the container images in pod templates, after
                        clusterOverrides are applied. For each image, the first matching entry is
                        used.
                      items:
                        description: ImageRewrite replaces a prefix of a container
                          image.
                        properties:
                          from:
                            description: |-
                              from is the prefix to replace, such as example.org/. It is compared with
                              the image exactly as the manifest has it.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          to:
                            description: to is the new prefix.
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
                        target selects the objects to patch. If it is not set, all objects are
                        patched.
                      properties:
                        kind:
                          description: kind is the kind of the objects, such as Deployment.
                          type: string
                        name:
                          description: name is the name of the objects.
                          type: string
                      type: object
                    values:
                      description: |-
                        values are merged over the values of a chart. In the stack's overrides,
                        they apply to every chart. target does not affect them.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-validations:
                  - message: set clusterName or clusterSelector, not both
                    rule: '!(has(self.clusterName) && has(self.clusterSelector))'
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              ownership:
                description: |-
                  ownership is the default for members that do not set it: Exclusive, Adopt
                  or Shared.
                enum:
                - Exclusive
                - Adopt
                - Shared
                type: string
              placement:
                description: |-
                  placement selects the clusters that the stack is applied to. If it is not
                  set, no cluster is selected.
                properties:
                  clusterSelector:
                    description: |-
                      clusterSelector selects clusters by the labels of their KubeFedCluster.
                      The empty selector, {}, selects all clusters.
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
                      clusters selects clusters by name. If it is set, even to an empty list,
                      clusterSelector is ignored.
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
                  protection installs a ValidatingAdmissionPolicy in each cluster, so that
                  other users cannot delete or change the stack's objects. It requires
                  Kubernetes 1.30 or later, and the label fedstack.io/access=cluster on the
                  stack's namespace.
                properties:
                  exemptGroups:
                    description: exemptGroups lists groups whose users are not restricted.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  exemptUsers:
                    description: |-
                      exemptUsers lists users that are not restricted. Write a ServiceAccount as
                      system:serviceaccount:NAMESPACE:NAME.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: |-
                      mode is DenyDelete to deny deletions, or DenyWriteAndDelete to deny
                      updates as well. Status updates and the removal of finalizers are always
                      allowed.
                    enum:
                    - DenyDelete
                    - DenyWriteAndDelete
                    type: string
                required:
                - mode
                type: object
              removalDelay:
                description: |-
                  removalDelay is how long a cluster keeps the stack's objects after a
                  cluster selector stops matching it, which leaves time to restore a label
                  that was removed by mistake. Removing a name from placement.clusters takes
                  effect immediately. The default is 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 30s, 5m or 1h30m
                  rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                    && duration(self) >= duration('0s')
              restartOnConfigChange:
                description: restartOnConfigChange is the default for members that
                  do not set it.
                type: boolean
              revisionHistoryLimit:
                description: |-
                  revisionHistoryLimit is the number of old revisions to keep on the hub, in
                  addition to those that a cluster still uses. The default is 10.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              rollout:
                description: |-
                  rollout applies each new revision to the clusters in stages. If it is not
                  set, all clusters are updated at once.
                properties:
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      maxFailures is the number or percentage of clusters that may fail without
                      stopping the rollout. The default is 0.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  onFailure:
                    description: |-
                      onFailure says what to do when the rollout fails: Pause (the default) or
                      Rollback. Rollback returns every cluster to the last completed revision,
                      or pauses if there is none.
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  progressDeadline:
                    description: |-
                      progressDeadline is how long a cluster may take to become ready before it
                      counts as failed. The default is 10m, and 0 means no limit.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, 5m or 1h30m
                      rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$')
                        && duration(self) >= duration('0s')
                  stages:
                    description: |-
                      stages are rolled out in list order. Each cluster belongs to the first
                      stage that matches it. Clusters that match none form a final stage.
                    items:
                      description: |-
                        Stage is a group of clusters that get a revision before those of later
                        stages.
                      properties:
                        approval:
                          description: |-
                            approval makes the stage wait until a user approves the revision for it
                            with fedstackctl rollout approve.
                          type: boolean
                        clusterSelector:
                          description: |-
                            clusterSelector selects the stage's clusters from those that are in no
                            earlier stage. If it is not set, it selects all of them.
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
                            maxConcurrent is the number or percentage of the stage's clusters that are
                            updated at the same time. By default, all of them are.
                          pattern: ^(100|[1-9][0-9]?)%$
                          x-kubernetes-int-or-string: true
                        minClusters:
                          description: |-
                            minClusters holds the rollout at this stage while the stage has fewer
                            clusters than this, so that a canary that has lost its label is not
                            skipped. The default is 0.
                          format: int32
                          minimum: 0
                          type: integer
                        name:
                          description: name identifies the stage, and must be unique
                            among the stages.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          type: string
                        soak:
                          description: |-
                            soak is how long the stage's clusters must stay ready before the next
                            stage starts. A cluster that becomes unhealthy in that time counts as
                            failed.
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
                  serviceAccountName names a ServiceAccount, in the stack's namespace in
                  each cluster, to impersonate when writing the stack's objects. They are
                  never written with wider permissions.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              suspend:
                description: |-
                  suspend stops all writes to clusters, including deletions. The status is
                  still updated.
                type: boolean
            type: object
            x-kubernetes-validations:
            - fieldPath: .members
              message: 'mergeLists needs ownership: Shared'
              rule: has(self.ownership) && self.ownership == 'Shared' || !has(self.members)
                || self.members.all(m, !has(m.mergeLists) || has(m.ownership))
          status:
            default:
              observedGeneration: 0
            description: status is the observed state of the stack in its clusters.
            properties:
              clusters:
                description: |-
                  clusters lists at most 50 clusters, starting with those that are not
                  ready. To see all clusters, list the StackBindings in the stack's
                  namespace.
                items:
                  description: ClusterStatus is the state of a stack in one cluster.
                  properties:
                    message:
                      description: message explains the state.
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
                description: history lists the revisions that are stored on the hub,
                  newest first.
                items:
                  description: RevisionStatus describes one revision that is stored
                    on the hub.
                  properties:
                    changeCause:
                      description: |-
                        changeCause is what the stack's kubernetes.io/change-cause annotation said
                        when the revision was given its number, as one line of at most 256 bytes.
                      type: string
                    completedBefore:
                      description: |-
                        completedBefore is true if a rollout of the same content completed
                        earlier, although outcome is not Complete now.
                      type: boolean
                    created:
                      description: created is when the revision was given its number.
                      format: date-time
                      type: string
                    number:
                      description: number increases with each change to the stack's
                        content.
                      format: int64
                      type: integer
                    outcome:
                      description: |-
                        outcome is Complete or RolledBack. It is unset until the revision's
                        rollout has ended in one of those ways.
                      type: string
                    revision:
                      description: revision is the hash of the content.
                      type: string
                    sources:
                      description: sources says which charts and artifacts the revision
                        has.
                      properties:
                        members:
                          description: |-
                            members has an entry for each chart and artifact, sorted by member, and
                            at most 20.
                          items:
                            description: MemberSource says exactly which chart or
                              artifact a member has.
                            properties:
                              commit:
                                description: commit is the revision of the source
                                  that it was built from.
                                type: string
                              digest:
                                description: digest identifies the content.
                                type: string
                              member:
                                description: member is the member's name.
                                type: string
                              name:
                                description: name is the name of the chart.
                                type: string
                              version:
                                description: version is the version of the chart or
                                  the artifact.
                                type: string
                            required:
                            - member
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - members
                      type: object
                  required:
                  - created
                  - number
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: message describes what most needs attention. It is empty
                  if nothing does.
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status
                  describes.
                format: int64
                type: integer
              readyClusters:
                description: |-
                  readyClusters is the number of ready and of placed clusters, such as 2/3,
                  for kubectl get. Programs should read summary instead.
                type: string
              revision:
                description: |-
                  revision is the number of the latest revision. It increases when the
                  stack's content changes.
                format: int64
                type: integer
              rollout:
                description: |-
                  rollout is the progress of the latest revision. It is set if the stack has
                  spec.rollout, or if a rollout was paused or undone.
                properties:
                  message:
                    description: message says what the rollout is waiting for.
                    type: string
                  phase:
                    description: |-
                      phase is RollingOut, Soaking, AwaitingApproval, Paused, RolloutFailed,
                      ImpossibleStages, RolledBack or Complete.
                    type: string
                  stage:
                    description: stage is the name of the current stage.
                    type: string
                  updated:
                    description: |-
                      updated is the number of clusters that have been assigned the latest
                      revision.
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
                    description: conflict counts clusters in which an object has another
                      owner.
                    format: int32
                    type: integer
                  failed:
                    description: failed counts clusters in which a member has failed.
                    format: int32
                    type: integer
                  pending:
                    description: pending counts clusters that the rollout has not
                      reached yet.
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
                    description: suspended counts clusters to which writes are suspended.
                    format: int32
                    type: integer
                  total:
                    description: |-
                      total is the number of clusters that the stack is placed in or is still
                      being removed from.
                    format: int32
                    type: integer
                  unreachable:
                    description: unreachable counts clusters that the hub cannot connect
                      to.
                    format: int32
                    type: integer
                  waiting:
                    description: waiting counts clusters in which a member waits for
                      a dependency.
                    format: int32
                    type: integer
                required:
                - ready
                - total
                type: object
              warnings:
                description: |-
                  warnings lists what is legal but probably not meant, merged across
                  clusters. If there are more than 20, the last entry counts those that are
                  left out.
                items:
                  description: Warning describes something that is legal but probably
                    not meant.
                  properties:
                    member:
                      description: |-
                        member is the name of the member that the warning is about. It is unset
                        for a warning about the whole stack.
                      type: string
                    message:
                      description: message says what was found and what to do, in
                        at most 256 characters.
                      type: string
                    reason:
                      description: reason is the kind of warning, in CamelCase.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
