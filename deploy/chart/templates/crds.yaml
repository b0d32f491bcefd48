{{- /* These are templates so that an upgrade updates them. Deleting one would delete every stack. */ -}}
{{- if .Values.installCRDs }}
{{- range $path, $_ := .Files.Glob "manifests/fedstack.io_*.yaml" }}
{{- $definition := $.Files.Get $path | fromYaml }}
{{- $_ := set $definition.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
