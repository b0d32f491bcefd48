---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stackqueries.fedstack.io
spec:
  group: fedstack.io
  names:
    kind: StackQuery
    listKind: StackQueryList
    plural: stackqueries
    singular: stackquery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.question.type
      name: Question
      type: string
    - jsonPath: .spec.question.stack
      name: Stack
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          StackQuery is a question to the controller from a user who cannot read
          the system namespace, or about a cluster that is behind an agent.
          fedstackctl creates it and watches for the answer, which is made with the
          rights of the query's namespace, or an administrator's for an editor of the
          system namespace. The input and the answer are encrypted, so only their
          recipients can read them. A query is deleted once it is answered, and after
          ten minutes in any case.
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
            description: spec is the question.
            properties:
              hasInput:
                description: hasInput makes the controller publish a key, and wait
                  for input.
                type: boolean
              input:
                description: |-
                  input is the latest part of the asker's files, encrypted for the key in
                  the status. It can only be added to an existing query, so it proves that
                  the asker may patch queries, as the edit role may and the view role may
                  not.
                properties:
                  count:
                    description: count is how many parts the message has.
                    format: int32
                    maximum: 32
                    minimum: 1
                    type: integer
                  data:
                    description: data is at most 384 KiB of the message.
                    format: byte
                    maxLength: 524288
                    type: string
                  number:
                    description: number counts the parts, from 1.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - count
                - data
                - number
                type: object
              publicKey:
                description: |-
                  publicKey is the asker's X25519 key in hexadecimal, for which the answer is
                  encrypted.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
              question:
                description: question says what is asked.
                properties:
                  cluster:
                    description: cluster is the name of a joined cluster.
                    maxLength: 253
                    type: string
                  fromRevision:
                    description: fromRevision is the number of the revision to compare
                      with.
                    format: int64
                    type: integer
                  member:
                    description: member limits the answer to one member of the stack.
                    maxLength: 253
                    type: string
                  object:
                    description: object names an object of the stack, as in "Deployment
                      shop/web".
                    maxLength: 1024
                    type: string
                  stack:
                    description: stack is the name of a stack in the query's namespace.
                    maxLength: 253
                    type: string
                  toRevision:
                    description: toRevision is the number of the revision to compare.
                    format: int64
                    type: integer
                  type:
                    description: |-
                      type is Clusters, Objects, Manifest, Render, Diff, Revisions, Graph,
                      Leftovers or RemoveLeftovers. A controller refuses one that it does not know.
                    maxLength: 63
                    type: string
                required:
                - type
                type: object
                x-kubernetes-validations:
                - message: is immutable
                  rule: self == oldSelf
            required:
            - publicKey
            - question
            type: object
          status:
            description: status is the controller's progress, and then its answer.
            properties:
              answer:
                description: answer is the latest part of the answer.
                properties:
                  count:
                    description: count is how many parts the message has.
                    format: int32
                    maximum: 32
                    minimum: 1
                    type: integer
                  data:
                    description: data is at most 384 KiB of the message.
                    format: byte
                    maxLength: 524288
                    type: string
                  number:
                    description: number counts the parts, from 1.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - count
                - data
                - number
                type: object
              lastHeartbeatTime:
                description: lastHeartbeatTime is written every few seconds until
                  there is an answer.
                format: date-time
                type: string
              message:
                description: message says why the query is refused.
                type: string
              phase:
                description: |-
                  phase is Queued, Running, Answered or Refused. It goes back to Queued if
                  the controller restarts.
                type: string
              publicKey:
                description: |-
                  publicKey is the X25519 key for which to encrypt the input. Its private
                  half is only in the controller's memory, and serves only this query.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
