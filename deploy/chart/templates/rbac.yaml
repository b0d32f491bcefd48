{{ .Files.Get "manifests/rbac.yaml" | replace "namespace: kube-federation-system" (printf "namespace: %q" .Release.Namespace) }}
