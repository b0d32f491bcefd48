package release

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/internal/cli/install"
	"fedstack.io/fedstack/internal/util/tree"
)

var _ = Describe("The chart", func() {
	byKind := func(documents string) map[string]tree.Map {
		GinkgoHelper()
		objects := map[string]tree.Map{}
		for document := range strings.SplitSeq(documents, "\n---\n") {
			var object tree.Map
			Expect(yaml.Unmarshal([]byte(document), &object)).To(Succeed())
			objects[tree.String(object, "kind")] = object
		}
		return objects
	}
	// render returns the objects by kind. The flags may use the copy of the chart in ./chart.
	render := func(values, flags string) map[string]tree.Map {
		GinkgoHelper()
		helm, err := fleet.Tool(ctx, "helm", "helm")
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(workDir, "values.yaml"), []byte(values), 0o600)).To(Succeed())
		return byKind(sh(`%s template fedstack chart -n fleet -f values.yaml --set installCRDs=false %s`, helm, flags))
	}
	at := func(object tree.Map, path ...string) []byte {
		GinkgoHelper()
		encoded, err := yaml.Marshal(tree.Object(object, path...))
		Expect(err).NotTo(HaveOccurred())
		return encoded
	}
	BeforeEach(func() { sh(`cp -r %s/deploy/chart chart`, fleet.Root) })

	It("leaves the user to the platform, and renders the same from an earlier release's values", func() {
		objects := render("{}", "--kube-version 1.31.0-eks")
		Expect(objects).To(And(HaveKey("Service"), HaveKey("PodDisruptionBudget"), Not(HaveKey("ServiceMonitor"))))
		Expect(at(objects["Deployment"], "spec", "template", "spec", "securityContext")).To(MatchYAML("{runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"))

		// helm upgrade --reuse-values takes the defaults from the earlier chart too.
		sh(`echo '{image: {repository: fedstack-controller, pullPolicy: IfNotPresent}, replicas: 1, sharding: false, extraArgs: [], env: [], resources: {}, podLabels: {}}' > chart/values.yaml`)
		Expect(render("{}", "")).To(Equal(objects))
	})

	It("takes values for the gateway and the cluster proxy, and starts them as init does", func() {
		objects := render("{gateway: {enabled: true, service: {type: LoadBalancer}, ingress: {host: gateway.example.com, tlsSecretName: tls}}, metrics: {service: {enabled: false}}}", "")
		Expect(tree.String(objects["Service"], "spec", "type")).To(Equal("LoadBalancer"))
		Expect(at(objects["Ingress"], "spec")).To(MatchYAML(`{tls: [{hosts: [gateway.example.com], secretName: tls}], rules: [{host: gateway.example.com,
  http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: fedstack-gateway, port: {name: gateway}}}}]}}]}`))

		objects = render("{gateway: {enabled: true}, clusterProxy: {enabled: true}}", "")
		Expect(objects).NotTo(HaveKey("Ingress"))
		fromInit := byKind(sh(`%s init --dry-run --kubefed-namespace fleet --image fedstack-controller --gateway --cluster-proxy`, builtCLI()))
		Expect(objects["APIService"]).To(Equal(fromInit["APIService"]))
		Expect(tree.String(objects["APIService"], "spec", "service", "namespace")).To(Equal("fleet"))
		argsOf := func(deployment tree.Map) []string {
			return tree.Strings(tree.Objects(deployment, "spec", "template", "spec", "containers")[0], "args")
		}
		Expect(argsOf(objects["Deployment"])).To(And(Equal(argsOf(fromInit["Deployment"])), ContainElements(install.Gateway.Flag, install.ClusterProxy.Flag)))
	})

	It("takes values for the security context, volumes, allowed sources, disruptions and metrics", func() {
		objects := render(`
podSecurityContext: {runAsUser: 1000670000, seccompProfile: null}
securityContext: {readOnlyRootFilesystem: false}
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
allowedSources: [oci://example.com/charts, https://example.org]
podDisruptionBudget: {maxUnavailable: 50%}
metrics: {service: {enabled: false}, serviceMonitor: {enabled: true, interval: 1m, labels: {release: monitoring}}}`, "")
		pod := tree.Object(objects["Deployment"], "spec", "template", "spec")
		container := tree.Objects(pod, "containers")[0]
		Expect(at(pod, "securityContext")).To(MatchYAML("{runAsNonRoot: true, runAsUser: 1000670000}"))
		Expect(at(container, "securityContext")).To(MatchYAML("{allowPrivilegeEscalation: false, readOnlyRootFilesystem: false, capabilities: {drop: [ALL]}}"))
		Expect(tree.Objects(pod, "volumes")).To(ConsistOf(HaveKeyWithValue("name", "ca")))
		Expect(tree.Objects(container, "volumeMounts")).To(ConsistOf(HaveKeyWithValue("mountPath", "/ca")))
		Expect(tree.Strings(container, "args")).To(ContainElement("--allowed-sources=oci://example.com/charts,https://example.org"))
		Expect(tree.String(objects["PodDisruptionBudget"], "spec", "maxUnavailable")).To(Equal("50%"))

		monitor := objects["ServiceMonitor"]
		Expect(tree.Object(monitor, "metadata", "labels")).To(HaveKeyWithValue("release", "monitoring"))
		Expect(at(monitor, "spec", "selector", "matchLabels")).To(MatchYAML(at(objects["Service"], "metadata", "labels")))
		Expect(tree.Objects(monitor, "spec", "endpoints")).To(ConsistOf(tree.Map{"port": "metrics", "interval": "1m"}))

		Expect(render("{podDisruptionBudget: {enabled: false}, metrics: {service: {enabled: false}}}", "")).
			NotTo(Or(HaveKey("Service"), HaveKey("PodDisruptionBudget")))
	})
})
