{{- /* After helm upgrade --reuse-values, the values may predate this template. */ -}}
{{- $values := .Values.gateway | default dict }}
{{- if $values.enabled }}
{{- $service := .Files.Get "optional/gateway.yaml" | fromYaml }}
{{- $_ := set $service.metadata "namespace" .Release.Namespace }}
{{- $_ = set $service.spec "type" (dig "service" "type" "ClusterIP" $values) }}
{{- with dig "service" "annotations" dict $values }}
{{- $_ = set $service.metadata "annotations" . }}
{{- end }}
{{ toYaml $service }}
{{- $ingress := $values.ingress | default dict }}
{{- if $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $service.metadata.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $service.metadata.labels }}
  annotations: {{ $ingress.annotations | default dict | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecretName }}
  tls: [{hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
  - host: {{ quote $ingress.host }}
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: {{ $service.metadata.name }}, port: {name: gateway}}}}
{{- end }}
{{- end }}
