{{- /* The arguments are the root, a name, the events, the weight and the delete policy. */}}
{{- define "hooks.job" }}
{{- $root := index . 0 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hook-{{ index . 1 }}
  annotations:
    helm.sh/hook: {{ index . 2 }}
    helm.sh/hook-weight: {{ index . 3 | quote }}
    {{- with index . 4 }}
    helm.sh/hook-delete-policy: {{ . }}
    {{- end }}
spec:
  backoffLimit: 0
  template:
    {{- if eq $root.Values.fails (index . 1) }}
    metadata: {annotations: {sandbox.fedstack.io/pod: fail}}
    {{- end }}
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: "example.org/hook:{{ $root.Chart.Version }}"}]
{{- end }}
