{{- $own := lookup "v1" "ConfigMap" .Release.Namespace "only-if-ours" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: lookup}
data:
  get: {{ (lookup "v1" "ConfigMap" "features-other" "given").data.value | quote }}
  missing: {{ lookup "v1" "ConfigMap" "features-other" "absent" | toJson | quote }}
  missingNamespace: {{ lookup "v1" "ConfigMap" "absent" "absent" | toJson | quote }}
  noNamespace: {{ lookup "v1" "ConfigMap" "" "given" | toJson | quote }}
  unknownKind: {{ lookup "v1" "Absent" "features-other" "given" | toJson | quote }}
  list: "{{ range (lookup "v1" "ConfigMap" "features-other" "").items }}{{ if eq .metadata.name "given" }}{{ .apiVersion }} {{ .kind }}{{ end }}{{ end }}"
  emptyList: {{ omit (lookup "apps/v1" "StatefulSet" "features-other" "") "metadata" | toJson | quote }}
  number: "{{ with (lookup "v1" "Service" "default" "kubernetes").spec.ports | first }}{{ .port }} {{ kindOf .port }}{{ end }}"
  clusterScoped: {{ (lookup "v1" "Namespace" "" "features-other").metadata.name }}
  ownKind: "{{ len (lookup "features.example.com/v1" "Widget" .Release.Namespace "").items }}"
{{- if or (not $own) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $own) .Release.Name) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: only-if-ours}
{{- end }}
