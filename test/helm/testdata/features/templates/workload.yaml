{{- $old := semverCompare "<2.0.0" .Chart.Version }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {{- include "features.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum: {{ include (print .Template.BasePath "/values.yaml") . | sha256sum }}
    spec:
      nodeSelector:
      containers:
      - name: web
        image: example.org/web:{{ .Chart.Version }}
        resources: {}
        env:
        - {name: TIMEOUT, value: "{{ .Values.big }}"}
        {{- if $old }}
        - {name: DROPPED, value: "yes"}
        {{- end }}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
apiVersion: features.example.com/v1
kind: Widget
metadata: {name: widget}
spec: {size: {{ .Values.big }}, huge: 9007199254740993, enabled: on}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ ternary "only-in-1" "only-in-2" $old }}}
