apiVersion: v1
kind: Namespace
metadata:
  name: kube-federation-system
