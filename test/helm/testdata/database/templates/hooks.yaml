{{- range $name, $events := dict "init" "pre-install,post-install" "migrate" "pre-install,pre-upgrade" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hook-{{ $name }}
  annotations: {helm.sh/hook: {{ $events | quote }}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: example.org/hook:1}]
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook-script
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: before-hook-creation}
data: {version: {{ .Chart.Version | quote }}}
