apiVersion: v1
kind: Secret
metadata:
  name: hook-inner
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
