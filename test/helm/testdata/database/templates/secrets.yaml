apiVersion: v1
kind: Secret
metadata: {name: looked-up}
data:
  password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace "looked-up") }}
---
apiVersion: v1
kind: Secret
metadata: {name: given}
stringData:
  password: {{ .Values.adminPassword | default (randAlphaNum 20) }}
