apiVersion: v1
kind: ConfigMap
metadata: {name: release}
data:
  release: {{ toJson .Release | quote }}
  chart: {{ .Chart.Name }} {{ .Chart.Version }} {{ .Chart.IsRoot }}
  template: {{ .Template.Name }} {{ .Template.BasePath }}
  kubernetes: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.Major }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.KubeVersion.GitVersion }}"
  helm: "{{ semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version }}"
  apis: {{ .Capabilities.APIVersions | sortAlpha | join "\n" | quote }}
  has: "{{ range list "apps/v1/Scale" "features.example.com/v1/Widget" "absent.example.com/v1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
