apiVersion: v1
kind: ConfigMap
metadata: {name: part-{{ .Chart.Name }}}
data:
  values: {{ toJson .Values | quote }}
  template: {{ .Template.Name }}
