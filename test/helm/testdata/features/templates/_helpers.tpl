{{- define "features.labels" -}}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
service: {{ .Release.Service }}
{{- end }}
