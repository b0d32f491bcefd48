apiVersion: v1
kind: ConfigMap
metadata:
  name: values
  labels: {{- include "features.labels" . | nindent 4 }}
  annotations:
data:
  all: {{ toJson .Values | quote }}
  printed: "{{ .Values.big }} {{ .Values.huge }} {{ .Values.fraction }} {{ .Values.octal }} {{ .Values.given }} {{ .Values.missing }}"
  kinds: "{{ kindOf .Values.big }} {{ kindOf .Values.replicas }} {{ kindOf .Values.given }} {{ kindOf .Values.defaultNull }}"
  integer: "{{ .Values.big | int64 }}"
  yaml: {{ toYaml .Values.removed | quote }}
  greeting: {{ tpl .Values.greeting . | quote }}
  library: {{ include "library.name" . }}
  subcharts: {{ keys .Subcharts | sortAlpha | join "," | quote }}
