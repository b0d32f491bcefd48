apiVersion: v1
kind: ConfigMap
metadata: {name: files}
data:
  {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
  lines: {{ .Files.Lines "files/a.conf" | join "|" | quote }}
  templated: {{ tpl (.Files.Get "files/b.conf") . | quote }}
  absent: {{ .Files.Get "files/absent" | quote }}
---
# An empty document.
---
apiVersion: v1
kind: Secret
metadata: {name: files}
data: {{- (.Files.Glob "files/*.conf").AsSecrets | nindent 2 }}
stringData: {plain: text}
