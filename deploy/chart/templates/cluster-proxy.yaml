{{- if (.Values.clusterProxy | default dict).enabled }}
{{ .Files.Get "optional/cluster-proxy.yaml" | replace "namespace: kube-federation-system" (printf "namespace: %q" .Release.Namespace) }}
{{- end }}
