{{- $deployment := .Files.Get "manifests/deployment.yaml" | fromYaml }}
{{- $template := $deployment.spec.template }}
{{- $container := first $template.spec.containers }}
{{- $_ := set $deployment.metadata "namespace" .Release.Namespace }}
{{- $_ = set $deployment.spec "replicas" (int .Values.replicas) }}
{{- $_ = set $container "image" (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString)) }}
{{- $_ = set $container "imagePullPolicy" .Values.image.pullPolicy }}
{{- $chosen := list (ternary "--sharded" "" .Values.sharding) (ternary "" (print "--kubefed=" .Values.kubefed) (empty .Values.kubefed)) | compact }}
{{- with .Values.allowedSources }}
{{- $chosen = append $chosen (print "--allowed-sources=" (join "," .)) }}
{{- end }}
{{- if (.Values.gateway | default dict).enabled }}
{{- $chosen = append $chosen "--gateway-bind-address=:8082" }}
{{- end }}
{{- if (.Values.clusterProxy | default dict).enabled }}
{{- $chosen = append $chosen "--cluster-proxy-bind-address=:8443" }}
{{- end }}
{{- $_ = set $container "args" (concat $container.args $chosen .Values.extraArgs) }}
{{- $_ = set $container "env" (concat $container.env .Values.env) }}
{{- $_ = mergeOverwrite $container.resources .Values.resources }}
{{- $_ = merge $template.metadata.labels .Values.podLabels }}
{{- with .Values.podAnnotations }}
{{- $_ = set $template.metadata "annotations" . }}
{{- end }}
{{- include "fedstack.setFields" (dict "into" $template.spec.securityContext "from" .Values.podSecurityContext) }}
{{- include "fedstack.setFields" (dict "into" $container.securityContext "from" .Values.securityContext) }}
{{- with .Values.extraVolumes }}
{{- $_ = set $template.spec "volumes" . }}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{- $_ = set $container "volumeMounts" . }}
{{- end }}
{{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- if $value }}
{{- $_ = set $template.spec $field $value }}
{{- end }}
{{- end }}
{{ toYaml $deployment }}
