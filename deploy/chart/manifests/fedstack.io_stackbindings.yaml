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
          StackBinding is one stack in one cluster. Only the controller writes it.
          Deleting one removes nothing from the cluster.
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
            description: spec says what the cluster should have, and what it may still
              have.
            properties:
              assignment:
                description: |-
                  assignment is what the cluster should have. Without it, the stack is being
                  removed there.
                properties:
                  clusterLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      clusterLabels are those labels of the cluster that the revision's
                      overrides read.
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
                      were read. After a restore, what they gave before is not pruned until it
                      has been seen again.
                    type: string
                  shares:
                    description: shares has the cluster's part of each divided workload.
                    items:
                      description: Share is one cluster's part of a divided workload.
                      properties:
                        capacity:
                          description: capacity is set once the cluster has failed
                            to schedule more.
                          properties:
                            basis:
                              description: basis is a hash of the circumstances. When
                                they change, it is forgotten.
                              type: string
                            replicas:
                              description: replicas is that number.
                              format: int32
                              type: integer
                          required:
                          - basis
                          - replicas
                          type: object
                        incoming:
                          description: incoming counts those of replicas that are
                            such replacements.
                          format: int32
                          type: integer
                        outgoing:
                          description: |-
                            outgoing counts those of replicas that go once their replacements are
                            ready.
                          format: int32
                          type: integer
                        replicas:
                          description: |-
                            replicas is what the cluster is to run. It is unset until the cluster has
                            reported whether it can take any.
                          format: int32
                          type: integer
                        workload:
                          description: workload is the object, as GROUP/KIND/NAMESPACE/NAME.
                          type: string
                      required:
                      - workload
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  skipped:
                    description: |-
                      skipped is true for an entry of previous that the cluster was never given.
                      It is listed for what it says about removal.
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
                  holds lists the members that must stay for now, because objects in other
                  clusters depend on them.
                items:
                  description: RemovalHold keeps a member in a cluster until a dependent
                    is gone.
                  properties:
                    member:
                      description: member is the member that stays. Without it, all
                        do.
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
                  leaving lists what is no longer selected for this cluster but is not yet
                  being removed.
                items:
                  description: Leaving is a removal that has been put off.
                  properties:
                    awaitsReplacements:
                      description: |-
                        awaitsReplacements is true when the removal is due, but replicas must
                        first be ready elsewhere.
                      type: boolean
                    member:
                      description: |-
                        member is the member that will be removed. Without it, the whole stack
                        will be.
                      type: string
                    removeAt:
                      description: removeAt is since plus the stack's removalDelay.
                      format: date-time
                      type: string
                    since:
                      description: |-
                        since is when the cluster stopped being selected. It is unset while the
                        selector matches no cluster at all, which removes nothing.
                      format: date-time
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              placedElsewhere:
                description: |-
                  placedElsewhere lists the members that are being removed here and stay in
                  another cluster, with the empty name for the stack. A dependent with scope
                  AllClusters does not hold those.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              previous:
                description: |-
                  previous lists earlier assignments whose objects or content may still be in
                  the cluster, newest first. With assignment it is the inventory: nothing
                  outside it is ever deleted.
                items:
                  description: |-
                    Assignment is a revision of a stack, and all that is needed to render it
                    for one cluster.
                  properties:
                    clusterLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        clusterLabels are those labels of the cluster that the revision's
                        overrides read.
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
                        were read. After a restore, what they gave before is not pruned until it
                        has been seen again.
                      type: string
                    shares:
                      description: shares has the cluster's part of each divided workload.
                      items:
                        description: Share is one cluster's part of a divided workload.
                        properties:
                          capacity:
                            description: capacity is set once the cluster has failed
                              to schedule more.
                            properties:
                              basis:
                                description: basis is a hash of the circumstances.
                                  When they change, it is forgotten.
                                type: string
                              replicas:
                                description: replicas is that number.
                                format: int32
                                type: integer
                            required:
                            - basis
                            - replicas
                            type: object
                          incoming:
                            description: incoming counts those of replicas that are
                              such replacements.
                            format: int32
                            type: integer
                          outgoing:
                            description: |-
                              outgoing counts those of replicas that go once their replacements are
                              ready.
                            format: int32
                            type: integer
                          replicas:
                            description: |-
                              replicas is what the cluster is to run. It is unset until the cluster has
                              reported whether it can take any.
                            format: int32
                            type: integer
                          workload:
                            description: workload is the object, as GROUP/KIND/NAMESPACE/NAME.
                            type: string
                        required:
                        - workload
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    skipped:
                      description: |-
                        skipped is true for an entry of previous that the cluster was never given.
                        It is listed for what it says about removal.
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
                  retries has, by member or by * for all, the last request to run failed
                  Jobs again. Requests are numbered upwards.
                type: object
              rollingBack:
                description: rollingBack is true when the stack's latest revision
                  has been rejected.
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
                  unchangedSince is an earlier generation of the binding that asked the same
                  of the cluster, so that a status of that generation or a later one is still
                  true of the members.
                format: int64
                type: integer
            required:
            - cluster
            - stack
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: status says what the cluster has, member by member.
            properties:
              awaitsHandover:
                description: |-
                  awaitsHandover is true when every conflict is over an object that another
                  stack would hand over once it drops it.
                type: boolean
              lastApplied:
                description: |-
                  lastApplied says which content the members had that are not applied now. An
                  object of theirs that someone deletes gets that content back.
                items:
                  description: AppliedMembers are members that were last applied from
                    one assignment.
                  properties:
                    assignment:
                      description: assignment is the ID of spec.assignment, or of
                        an entry of spec.previous.
                      type: string
                    members:
                      description: members has their names.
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
                        applied is true when the member's dependencies are met and its latest
                        content is written.
                      type: boolean
                    message:
                      description: message gives the cause of the state.
                      type: string
                    name:
                      description: name is the name of the member.
                      type: string
                    state:
                      description: state is Ready, Progressing, Waiting, Suspended,
                        Conflict or Failed.
                      type: string
                    waitsFor:
                      description: |-
                        waitsFor is set when what holds the member back is a stack or a member,
                        whose own status says more.
                      properties:
                        allClusters:
                          description: allClusters is true when it is waited for wherever
                            it is placed.
                          type: boolean
                        member:
                          description: member is unset when the whole stack is waited
                            for.
                          type: string
                        namespace:
                          description: namespace is the stack's. With stack, it is
                            unset for the waiter's own.
                          type: string
                        stack:
                          description: stack is the stack's name.
                          type: string
                      type: object
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: message gives the cause of the state.
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status
                  describes.
                format: int64
                type: integer
              paused:
                description: |-
                  paused is true while a member waits on purpose, as an Argo Rollout can, or
                  for a newer revision of another stack.
                type: boolean
              pruned:
                description: pruned is true once nothing of spec.previous is left
                  to remove.
                type: boolean
              readyMembers:
                description: |-
                  readyMembers is "ready/placed", for kubectl get. Programs should read
                  members.
                type: string
              relapsed:
                description: relapsed is true when the cluster was ready, and with
                  no new spec is not.
                type: boolean
              returnedAt:
                description: returnedAt is when the cluster last stopped being unreachable.
                format: date-time
                type: string
              revision:
                description: revision is that of the assignment which this status
                  describes.
                type: string
              since:
                description: |-
                  since is when the cluster last got a revision, or became ready, unready,
                  paused or unreachable.
                format: date-time
                type: string
              state:
                description: |-
                  state is Ready, Progressing, Waiting, Suspended, Conflict, Failed,
                  Removing or Unreachable.
                type: string
              unusedDependencies:
                description: |-
                  unusedDependencies lists the inventory's dependencies across clusters that
                  no object in this cluster has.
                items:
                  description: RemoteDependency is a dependency on a stack wherever
                    that is placed.
                  properties:
                    leaving:
                      description: |-
                        leaving is true for the dependency of objects that are being removed, and
                        false for that of objects that stay.
                      type: boolean
                    member:
                      description: member is unset when the whole stack is depended
                        on.
                      type: string
                    namespace:
                      description: namespace is that of the stack that is depended
                        on.
                      type: string
                    stack:
                      description: stack is its name.
                      type: string
                  required:
                  - namespace
                  - stack
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unusedPrevious:
                description: |-
                  unusedPrevious has the IDs of those entries of spec.previous of which the
                  cluster has no object and no content.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              workloads:
                description: workloads has what the division of replicas goes by.
                items:
                  description: WorkloadStatus is what a cluster says of a divided
                    workload.
                  properties:
                    blocked:
                      description: blocked names a dependency outside the stack that
                        is not met here.
                      type: string
                    ready:
                      description: ready is unset while the object's status is out
                        of date.
                      format: int32
                      type: integer
                    replicas:
                      description: replicas is the live object's own count. It is
                        unset if there is none.
                      format: int32
                      type: integer
                    unblockedAt:
                      description: unblockedAt is when blocked was last cleared.
                      format: date-time
                      type: string
                    unschedulable:
                      description: unschedulable counts its pods that fit on no node.
                      format: int32
                      type: integer
                    unschedulableSince:
                      description: unschedulableSince is since when that is true of
                        all those pods.
                      format: date-time
                      type: string
                    workload:
                      description: workload is as in the share.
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
