{{- $all := list }}
{{- range $operation := list "install" "upgrade" "rollback" "delete" }}
{{- range $event := list (print "pre-" $operation) (print "post-" $operation) }}
{{- $all = append $all $event }}
---
apiVersion: v1
kind: Pod
metadata:
  name: hook-{{ $event }}
  annotations: {helm.sh/hook: {{ $event }}}
spec:
  restartPolicy: Never
  containers: [{name: hook, image: "example.org/hook:{{ $.Chart.Version }}"}]
{{- end }}
{{- end }}
{{- include "hooks.job" (list . "ten" "pre-install, pre-upgrade" 10 "hook-succeeded") }}
{{- include "hooks.job" (list . "nine" "pre-install,pre-upgrade,post-rollback" 9 "before-hook-creation,hook-failed") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hook-account
  annotations: {helm.sh/hook: {{ join "," $all | quote }}, helm.sh/hook-weight: "-5", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
{{- range list "tie-b" "tie-a" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook-{{ . }}
  annotations: {helm.sh/hook: "post-install,post-upgrade,pre-rollback", helm.sh/hook-delete-policy: before-hook-creation}
data: {version: {{ $.Chart.Version | quote }}}
{{- end }}
