{{- $old := semverCompare "<2.0.0" .Chart.Version }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    app.kubernetes.io/managed-by: {{ .Release.Service }}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - name: db
        image: example.org/db:1
        ports: [{containerPort: 5432}]
        envFrom: [{secretRef: {name: looked-up}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: proxy}
spec:
  selector: {matchLabels: {app: proxy}}
  template:
    metadata:
      labels: {app: proxy}
      annotations: {revision: "{{ .Release.Revision }}"}
    spec:
      serviceAccountName: default
      containers:
      - name: proxy
        image: example.org/proxy:1
        {{- if $old }}
        env: [{name: DROPPED, value: "yes"}]
        readinessProbe: {tcpSocket: {port: 5432}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  type: NodePort
  selector: {app: db}
  ports:
  - {name: db, port: 5432}
  {{- if $old }}
  - {name: dropped, port: 9187}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  stays: "yes"
  {{- if $old }}
  dropped: "yes"
  {{- end }}
{{- if $old }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: dropped}
{{- end }}
