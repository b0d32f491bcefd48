apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
      - name: cache
        image: valkey/valkey:8
        args: [--maxmemory, {{ quote .Values.maxMemory }}, --requirepass, $(PASSWORD)]
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef: {name: {{ .Release.Name }}, key: password}
