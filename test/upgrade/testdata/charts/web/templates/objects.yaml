{{- $live := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $live }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  value: {{ quote .Values.value }}
  {{- if .Values.token }}
  # This makes every render show as a write.
  token: {{ randAlphaNum 16 | quote }}
  {{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
        app.kubernetes.io/managed-by: {{ .Release.Service }}
    spec:
      containers:
      - name: web
        image: web:1
        envFrom: [{secretRef: {name: {{ .Release.Name }}}}, {configMapRef: {name: {{ .Release.Name }}}}]
{{- range list "pre-install" "post-install" "pre-upgrade" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  annotations: {helm.sh/hook: {{ . }}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: "hook:1"}]
{{- end }}
