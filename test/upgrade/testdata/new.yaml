# A stack that no release has seen.
apiVersion: fedstack.io/v1alpha1
kind: FederatedStack
metadata: {namespace: steered, name: new}
spec:
  placement: {clusterSelector: {}}
  members:
  - name: new
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: new}, data: {value: "1"}}
