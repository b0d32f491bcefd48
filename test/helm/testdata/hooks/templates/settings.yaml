apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: {{ .Chart.Version | quote }}, fails: {{ .Values.fails }}}
