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
              leaving:
                description: |-
                  leaving lists what is no longer selected for this cluster but is not yet
                  being removed.
                items:
                  description: Leaving is a removal that has been put off.
                  properties:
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
              previous:
                description: |-
                  previous lists earlier assignments whose objects may still be in the
                  cluster, newest first. With assignment it is the inventory: nothing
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
                  required:
                  - number
                  - revision
                  type: object
                type: array
                x-kubernetes-list-type: atomic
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
            required:
            - cluster
            - stack
            type: object
          status:
            description: status says what the cluster has, member by member.
            properties:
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
              pruned:
                description: pruned is true once nothing of spec.previous is left
                  to remove.
                type: boolean
              readyMembers:
                description: |-
                  readyMembers is "ready/placed", for kubectl get. Programs should read
                  members.
                type: string
              state:
                description: |-
                  state is Ready, Progressing, Waiting, Suspended, Conflict, Failed,
                  Removing or Unreachable.
                type: string
            type: object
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
