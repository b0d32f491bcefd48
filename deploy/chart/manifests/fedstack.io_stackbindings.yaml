---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stackbindings.fedstack.io
spec:
  group: fedstack.io
  names:
    categories:
    - fedstack
    kind: StackBinding
    listKind: StackBindingList
    plural: stackbindings
    shortNames:
    - sbind
    singular: stackbinding
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stack
      name: Stack
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.readyMembers
      name: Members
      type: string
    - jsonPath: .spec.assignment.number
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
          StackBinding records the desired and the observed state of one stack in
          one cluster. Only the controller writes it. Deleting it does not delete
          anything from the cluster.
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
              spec says what the cluster should have, and what it may still have from
              earlier revisions.
            properties:
              assignment:
                description: |-
                  assignment is what the cluster should have. If it is not set, the stack is
                  being removed from the cluster.
                properties:
                  clusterLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      clusterLabels has the labels of the cluster that the revision's overrides
                      and per-cluster values use.
                    type: object
                  number:
                    description: number is the revision's number, as in the stack's
                      status.
                    format: int64
                    type: integer
                  omit:
                    description: omit names the members that are not placed in this
                      cluster.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  revision:
                    description: revision is the hash of the revision's content.
                    pattern: ^[0-9a-f]{20}$
                    type: string
                  selectedFor:
                    description: |-
                      selectedFor is the UID that the stack had when the revision's selectors
                      were evaluated. After the hub is restored from a backup, an object that a
                      selector matched earlier is not pruned until its source has been seen
                      again.
                    type: string
                  shares:
                    description: shares has the cluster's share of each workload with
                      divided replicas.
                    items:
                      description: Share is one cluster's part of a divided workload.
                      properties:
                        capacity:
                          description: capacity is set after the cluster has failed
                            to schedule all its replicas.
                          properties:
                            basis:
                              description: |-
                                basis is a hash of the conditions under which the limit was observed. When
                                they change, the limit is discarded.
                              type: string
                            replicas:
                              description: replicas is the number of replicas that
                                the cluster could schedule.
                              format: int32
                              type: integer
                          required:
                          - basis
                          - replicas
                          type: object
                        incoming:
                          description: |-
                            incoming is how many of these replicas replace outgoing replicas of other
                            clusters.
                          format: int32
                          type: integer
                        outgoing:
                          description: |-
                            outgoing is how many of these replicas will be removed once their
                            replacements in other clusters are ready.
                          format: int32
                          type: integer
                        replicas:
                          description: |-
                            replicas is the number of replicas to run in the cluster. It is unset
                            until the cluster has reported whether it can run any.
                          format: int32
                          type: integer
                        stranded:
                          description: stranded says why replicas stay in a cluster
                            that is drained.
                          type: string
                        workload:
                          description: workload identifies the object, as GROUP/KIND/NAMESPACE/NAME.
                          type: string
                      required:
                      - workload
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  skipped:
                    description: |-
                      skipped is true for an entry of previous that was never assigned to the
                      cluster. It is listed because its settings affect how objects are removed.
                    type: boolean
                required:
                - number
                - revision
                type: object
              cluster:
                description: cluster is the name of the KubeFedCluster.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              holds:
                description: |-
                  holds lists the members whose removal is delayed because objects in other
                  clusters depend on them.
                items:
                  description: |-
                    RemovalHold delays the removal of a member from a cluster until a
                    dependent is gone.
                  properties:
                    byOwnList:
                      description: |-
                        byOwnList is true if all dependents are in the same stack, and that
                        stack has an input that reads, in all clusters, the member or one that
                        depends on it.
                      type: boolean
                    member:
                      description: |-
                        member is the name of the member to keep. If it is not set, all members
                        are kept.
                      type: string
                    message:
                      description: message names the dependent and its cluster.
                      type: string
                  required:
                  - message
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              leaving:
                description: |-
                  leaving lists the members, or the whole stack, that are no longer selected
                  for this cluster but whose removal has not started.
                items:
                  description: Leaving is a delayed removal.
                  properties:
                    awaitsReplacements:
                      description: |-
                        awaitsReplacements is true if the removal is due, but waits for
                        replacement replicas to be ready in other clusters.
                      type: boolean
                    member:
                      description: |-
                        member is the name of the member that will be removed. If it is not set,
                        the whole stack will be removed.
                      type: string
                    removeAt:
                      description: 'removeAt is when the removal starts: since plus
                        the stack''s removalDelay.'
                      format: date-time
                      type: string
                    since:
                      description: |-
                        since is when the cluster stopped being selected. It is unset while the
                        selector matches no cluster at all, in which case nothing is removed.
                      format: date-time
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              placedElsewhere:
                description: |-
                  placedElsewhere lists the members that are being removed from this cluster
                  but stay in another. The empty name stands for the whole stack. A
                  dependent with scope AllClusters does not delay their removal.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              previous:
                description: |-
                  previous lists earlier assignments whose objects or content may still be
                  in the cluster, newest first. Together with assignment, it is the
                  inventory. Objects that are not in the inventory are never deleted.
                items:
                  description: |-
                    Assignment is a revision of a stack, with everything that is needed to
                    render it for one cluster.
                  properties:
                    clusterLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        clusterLabels has the labels of the cluster that the revision's overrides
                        and per-cluster values use.
                      type: object
                    number:
                      description: number is the revision's number, as in the stack's
                        status.
                      format: int64
                      type: integer
                    omit:
                      description: omit names the members that are not placed in this
                        cluster.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    revision:
                      description: revision is the hash of the revision's content.
                      pattern: ^[0-9a-f]{20}$
                      type: string
                    selectedFor:
                      description: |-
                        selectedFor is the UID that the stack had when the revision's selectors
                        were evaluated. After the hub is restored from a backup, an object that a
                        selector matched earlier is not pruned until its source has been seen
                        again.
                      type: string
                    shares:
                      description: shares has the cluster's share of each workload
                        with divided replicas.
                      items:
                        description: Share is one cluster's part of a divided workload.
                        properties:
                          capacity:
                            description: capacity is set after the cluster has failed
                              to schedule all its replicas.
                            properties:
                              basis:
                                description: |-
                                  basis is a hash of the conditions under which the limit was observed. When
                                  they change, the limit is discarded.
                                type: string
                              replicas:
                                description: replicas is the number of replicas that
                                  the cluster could schedule.
                                format: int32
                                type: integer
                            required:
                            - basis
                            - replicas
                            type: object
                          incoming:
                            description: |-
                              incoming is how many of these replicas replace outgoing replicas of other
                              clusters.
                            format: int32
                            type: integer
                          outgoing:
                            description: |-
                              outgoing is how many of these replicas will be removed once their
                              replacements in other clusters are ready.
                            format: int32
                            type: integer
                          replicas:
                            description: |-
                              replicas is the number of replicas to run in the cluster. It is unset
                              until the cluster has reported whether it can run any.
                            format: int32
                            type: integer
                          stranded:
                            description: stranded says why replicas stay in a cluster
                              that is drained.
                            type: string
                          workload:
                            description: workload identifies the object, as GROUP/KIND/NAMESPACE/NAME.
                            type: string
                        required:
                        - workload
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    skipped:
                      description: |-
                        skipped is true for an entry of previous that was never assigned to the
                        cluster. It is listed because its settings affect how objects are removed.
                      type: boolean
                  required:
                  - number
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              retries:
                additionalProperties:
                  format: int64
                  type: integer
                description: |-
                  retries has the number of the latest request to run failed Jobs again, by
                  member name. The key * stands for all members. Each request has a higher
                  number than the one before.
                type: object
              rollingBack:
                description: rollingBack is true if the stack's latest revision has
                  been rolled back.
                type: boolean
              stack:
                description: stack is the name of the FederatedStack, in this namespace.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              suspend:
                description: suspend stops all writes to the cluster.
                type: boolean
              unchangedSince:
                description: |-
                  unchangedSince is an earlier generation of the binding since which the
                  desired state of the cluster has not changed. A status for that generation
                  or a later one still describes the members correctly.
                format: int64
                type: integer
            required:
            - cluster
            - stack
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: status is the observed state of each member in the cluster.
            properties:
              awaitsHandover:
                description: |-
                  awaitsHandover is true if every conflict is about an object that another
                  stack will hand over once the object is removed from that stack.
                type: boolean
              inputs:
                description: inputs has the values that the members take, and where
                  they come from.
                items:
                  description: InputStatus is the value that an input has in one cluster.
                  properties:
                    clusters:
                      description: |-
                        clusters names the first few clusters that the value comes from, and
                        counts the rest. It is not set while the input has no value.
                      type: string
                    from:
                      description: from names the output.
                      type: string
                    member:
                      description: member is the name of the member.
                      type: string
                    name:
                      description: name is the name of the input.
                      type: string
                    preview:
                      description: |-
                        preview is the start of the value, as JSON. It is not set for a sensitive
                        value.
                      type: string
                    revision:
                      description: |-
                        revision is the last revision of this stack for which the input was met. It
                        is set only for a value that is read from the hub.
                      type: string
                    sensitive:
                      description: sensitive is true if the value is.
                      type: boolean
                  required:
                  - from
                  - member
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              installing:
                description: installing is true until the stack has first been ready
                  in the cluster.
                type: boolean
              lastApplied:
                description: |-
                  lastApplied records, for members that cannot be applied now, which
                  assignment they were last applied from. If one of their objects is
                  deleted, it is recreated with that content.
                items:
                  description: |-
                    AppliedMembers lists members that were last applied from the same
                    assignment.
                  properties:
                    assignment:
                      description: assignment is the ID of spec.assignment, or of
                        an entry of spec.previous.
                      type: string
                    members:
                      description: members has the names of the members.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - assignment
                  - members
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              members:
                description: |-
                  members has the state of each member that is placed in the cluster, in
                  dependency order.
                items:
                  description: MemberStatus is the state of one member in one cluster.
                  properties:
                    applied:
                      description: |-
                        applied is true if the member's dependencies are met and its latest
                        content has been applied.
                      type: boolean
                    cause:
                      description: cause is set if the member is not ready because
                        of one of its objects.
                      properties:
                        object:
                          description: |-
                            object is the object of the member that the message is about, such as
                            Deployment shop/web.
                          type: string
                        reason:
                          description: |-
                            reason is ImagePull, Crash, OutOfMemory, Unschedulable, MissingConfig,
                            UnboundClaim, QuotaExceeded, AdmissionDenied, ProbeFailed, VolumeMount or
                            ContainerConfig. It is set only for a workload whose pods show one of
                            these faults. More reasons may be added.
                          type: string
                        subject:
                          description: |-
                            subject is what the reason is about, such as an image, a container or a
                            quota. It is the same in every cluster that has the same fault.
                          type: string
                      type: object
                    message:
                      description: message explains the state.
                      type: string
                    name:
                      description: name is the name of the member.
                      type: string
                    readyByLegacyRules:
                      description: |-
                        readyByLegacyRules is true if the member is not ready, but was by the
                        health rules of the release that stored its revision. It then holds a
                        rollout without failing it, and its dependents do not wait.
                      type: boolean
                    state:
                      description: state is Ready, Progressing, Waiting, Suspended,
                        Conflict or Failed.
                      type: string
                    waitsFor:
                      description: |-
                        waitsFor is set if the member waits for a stack or another member. The
                        status of that stack or member has the details.
                      properties:
                        allClusters:
                          description: |-
                            allClusters is true if the wait is for all clusters where the stack or
                            member is placed.
                          type: boolean
                        member:
                          description: |-
                            member is the name of the member. It is unset if the wait is for the whole
                            stack.
                          type: string
                        namespace:
                          description: |-
                            namespace is the namespace of the stack. It is unset for the waiting
                            member's own stack.
                          type: string
                        stack:
                          description: |-
                            stack is the name of the stack. It is unset for the waiting member's own
                            stack.
                          type: string
                      type: object
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: message explains the state.
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status
                  describes.
                format: int64
                type: integer
              outputs:
                description: outputs has the values that the members offer, except
                  the sensitive ones.
                items:
                  description: OutputStatus is the last value that an output has had
                    in one cluster.
                  properties:
                    error:
                      description: error says why the output cannot be read. It then
                        has no value.
                      type: string
                    member:
                      description: member is the name of the member.
                      type: string
                    missing:
                      description: missing is true if the member's object no longer
                        has a value.
                      type: boolean
                    name:
                      description: name is the name of the output.
                      type: string
                    revision:
                      description: revision is the revision at which the member had
                        the value.
                      type: string
                    storedAs:
                      description: |-
                        storedAs names the stored value of a sensitive output. It is a hash that is
                        keyed with a secret of the system namespace.
                      type: string
                    value:
                      description: value is any JSON value. It is not set for a sensitive
                        output.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - member
                  - name
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              paused:
                description: |-
                  paused is true while a member is paused on purpose, as an Argo Rollout can
                  be, or waits for a newer revision of another stack.
                type: boolean
              pruned:
                description: pruned is true once no object from spec.previous is left
                  to prune.
                type: boolean
              readyMembers:
                description: |-
                  readyMembers is the number of ready and of placed members, such as 2/3,
                  for kubectl get. Programs should read members instead.
                type: string
              relapsed:
                description: |-
                  relapsed is true if the cluster was ready, and stopped being ready without
                  a change to the spec.
                type: boolean
              returnedAt:
                description: returnedAt is when the cluster last became reachable
                  again.
                format: date-time
                type: string
              revision:
                description: revision is the revision of the assignment that this
                  status describes.
                type: string
              sensitiveOutputs:
                description: sensitiveOutputs says where the other values are stored.
                items:
                  description: OutputStatus is the last value that an output has had
                    in one cluster.
                  properties:
                    error:
                      description: error says why the output cannot be read. It then
                        has no value.
                      type: string
                    member:
                      description: member is the name of the member.
                      type: string
                    missing:
                      description: missing is true if the member's object no longer
                        has a value.
                      type: boolean
                    name:
                      description: name is the name of the output.
                      type: string
                    revision:
                      description: revision is the revision at which the member had
                        the value.
                      type: string
                    storedAs:
                      description: |-
                        storedAs names the stored value of a sensitive output. It is a hash that is
                        keyed with a secret of the system namespace.
                      type: string
                    value:
                      description: value is any JSON value. It is not set for a sensitive
                        output.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - member
                  - name
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              since:
                description: |-
                  since is when the cluster was last assigned a revision, or last became
                  ready, not ready, paused or unreachable.
                format: date-time
                type: string
              state:
                description: |-
                  state is Ready, Progressing, Waiting, Suspended, Conflict, Failed,
                  Removing or Unreachable.
                type: string
              unusedDependencies:
                description: |-
                  unusedDependencies lists the cross-cluster dependencies in the inventory
                  that no object in this cluster has.
                items:
                  description: |-
                    RemoteDependency is a dependency on a stack in all clusters where that
                    stack is placed.
                  properties:
                    leaving:
                      description: |-
                        leaving is true if the objects that have the dependency are being removed,
                        and false if they stay.
                      type: boolean
                    member:
                      description: |-
                        member is the name of the target member. It is unset for a dependency on
                        the whole stack.
                      type: string
                    namespace:
                      description: namespace is the namespace of the target stack.
                      type: string
                    stack:
                      description: stack is the name of the target stack.
                      type: string
                  required:
                  - namespace
                  - stack
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unusedPrevious:
                description: |-
                  unusedPrevious has the IDs of the entries of spec.previous from which the
                  cluster has no object and no content.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              warnings:
                description: warnings lists what is legal but probably not meant in
                  this cluster.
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
                type: array
                x-kubernetes-list-type: atomic
              workloads:
                description: workloads has the observed state of each workload with
                  divided replicas.
                items:
                  description: WorkloadStatus is the observed state of a divided workload
                    in one cluster.
                  properties:
                    blocked:
                      description: |-
                        blocked names a dependency outside the stack that is not met in this
                        cluster.
                      type: string
                    ready:
                      description: |-
                        ready is the number of ready replicas. It is unset while the object's
                        status is out of date.
                      format: int32
                      type: integer
                    replicas:
                      description: |-
                        replicas is the number of replicas in the live object's spec. It is unset
                        if the object does not exist.
                      format: int32
                      type: integer
                    unblockedAt:
                      description: unblockedAt is when blocked was last cleared.
                      format: date-time
                      type: string
                    unschedulable:
                      description: unschedulable is the number of its pods that fit
                        on no node.
                      format: int32
                      type: integer
                    unschedulableSince:
                      description: |-
                        unschedulableSince is the time since which all of those pods have been
                        unschedulable.
                      format: date-time
                      type: string
                    workload:
                      description: workload identifies the object, as GROUP/KIND/NAMESPACE/NAME.
                      type: string
                  required:
                  - workload
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.stack
    - jsonPath: .spec.cluster
    served: true
    storage: true
    subresources:
      status: {}
