package release

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/install"
	"fedstack.io/fedstack/test/chartserver"
	"fedstack.io/fedstack/test/sandbox"
)

const version = "v0.0.0-test"

var (
	ctx   = context.Background()
	fleet *sandbox.Fleet
	// workDir is a temporary folder outside the checkout, in which every command runs.
	workDir string
)

func TestRelease(t *testing.T) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	RunSpecs(t, "Release")
}

var _ = BeforeSuite(func() {
	var err error
	fleet, err = sandbox.Start(ctx, sandbox.Options{Clusters: []string{"a"}, Progress: os.Stdout})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(fleet.Stop)
})

var _ = BeforeEach(func() { workDir = GinkgoT().TempDir() })

// sh runs a script in workDir. Its PATH has kubectl and workDir/bin, but not the programs that the sandbox built.
func sh(format string, args ...any) string {
	GinkgoHelper()
	command := fleet.Command(ctx, "/bin/sh", "-ec", fmt.Sprintf(format, args...))
	command.Dir = workDir
	path := []string{filepath.Join(workDir, "bin"), filepath.SplitList(fleet.Path())[1], os.Getenv("PATH")}
	command.Env = append(command.Env, "PATH="+strings.Join(path, string(filepath.ListSeparator)))
	printed, err := command.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", printed)
	return string(printed)
}

// propagate joins a cluster and propagates a stack with the given programs. It uninstalls FedStack when the spec ends.
func propagate(cli string, controller sandbox.Replica) {
	GinkgoHelper()
	namespace := cmp.Or(controller.Namespace, v1alpha1.DefaultSystemNamespace)
	running, err := fleet.StartReplica(ctx, controller)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		running.Stop(syscall.SIGTERM)
		sh(`%s unjoin a --kubefed-namespace %s`, cli, namespace)
		sh(`kubectl delete deployments,services,pdb,serviceaccounts,roles,rolebindings,leases --all -n %s
kubectl delete $(kubectl get clusterroles,clusterrolebindings -o name | grep fedstack) $(kubectl get crds -o name)`, namespace)
	})
	Expect(sh(`
%[1]s join a --kubefed-namespace %[2]s
kubectl create secret generic greeting --from-literal text=hello --dry-run=client -o yaml | %[1]s create greeting -f - --clusters a
%[1]s wait greeting --timeout 1m
kubectl --context a get secret greeting -o jsonpath={.data.text} | base64 -d
kubectl delete fstack greeting --timeout 1m`, cli, namespace)).To(ContainSubstring("hello"))
	propagateChart(cli)
}

// propagateChart shows that the CLI and the controller find their renderer.
func propagateChart(cli string) {
	GinkgoHelper()
	archive := chartserver.Chart("motto", "1.0.0", map[string]string{
		"templates/motto.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: motto}, data: {text: "{{ upper .Chart.Name }}"}}`,
	})
	Expect(os.WriteFile(filepath.Join(workDir, "motto.tgz"), archive, 0o600)).To(Succeed())
	Expect(sh(`
%[1]s create motto --chart motto.tgz --clusters a
%[1]s wait motto --timeout 1m
kubectl --context a get configmap motto -o jsonpath={.data.text}
kubectl delete fstack motto --timeout 1m`, cli)).To(ContainSubstring("MOTTO"))
}

// deployed returns a controller with the flags of the installed Deployment. It first checks that the Deployment's
// pod meets the restricted Pod Security Standard.
func deployed(namespace string) sandbox.Replica {
	GinkgoHelper()
	Expect(sh(`kubectl -n %s rollout status deployment/fedstack-controller --timeout 1m
kubectl label --dry-run=server --overwrite namespace %[1]s pod-security.kubernetes.io/enforce=restricted`, namespace)).NotTo(ContainSubstring("violate"))
	deployment := &appsv1.Deployment{}
	Expect(fleet.Hub.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: install.ControllerName}, deployment)).To(Succeed())
	replica := sandbox.Replica{Namespace: namespace}
	for _, arg := range deployment.Spec.Template.Spec.Containers[0].Args {
		replica.Flags = append(replica.Flags, strings.ReplaceAll(arg, "$(POD_NAMESPACE)", namespace))
	}
	return replica
}

func builtCLI() string { return filepath.Join(fleet.Dir, "bin", "fedstackctl") }

var _ = Describe("FedStack works when it comes from", func() {
	It("the archive, as a kubectl plugin", func() {
		sh(`make -C %s dist DIST=$PWD VERSION=%s PLATFORMS=%s/%s`, fleet.Root, version, runtime.GOOS, runtime.GOARCH)
		Expect(sh(`shasum -a 256 -c *checksums.txt; mkdir bin; tar -xzf *.tar.gz -C bin; kubectl fedstack version`)).
			To(ContainSubstring("fedstackctl " + version))
		Expect(sh(`kubectl __complete fedstack rollout un 2>/dev/null`)).To(HavePrefix("undo"))
		sh(`kubectl fedstack init`)
		var controller sandbox.Replica
		if runtime.GOOS == "linux" {
			controller.Program = filepath.Join(workDir, "bin", install.ControllerName)
			Expect(sh(`! bin/fedstack-agent --kubeconfig missing 2>&1`)).To(ContainSubstring("reading the kubeconfig"))
		}
		propagate("kubectl fedstack", controller)
	})

	It("go install in a clone", func() {
		sh(`git clone --quiet file://%s clone; GOBIN=$PWD/bin go -C clone install ./cmd/...; rm -rf clone; fedstackctl init`, fleet.Root)
		propagate("fedstackctl", sandbox.Replica{Program: filepath.Join(workDir, "bin", install.ControllerName)})
	})

	It("the image, installed by init", func() {
		if runtime.GOOS != "linux" {
			Skip("the image's program runs on Linux")
		}
		sh(`make -C %s image DIST=$PWD VERSION=%s; tar -xf *.oci.tar; mkdir root`, fleet.Root, version)
		type descriptor struct{ Digest string }
		blob := func(of descriptor) string { return filepath.Join("blobs", strings.Replace(of.Digest, ":", "/", 1)) }
		var document struct {
			Manifests, Layers []descriptor
			Config            struct {
				descriptor
				User       string
				Entrypoint []string
			}
		}
		Expect(json.Unmarshal([]byte(sh("cat index.json")), &document)).To(Succeed())
		Expect(json.Unmarshal([]byte(sh("cat %s", blob(document.Manifests[0]))), &document)).To(Succeed())
		Expect(json.Unmarshal([]byte(sh("cat %s", blob(document.Config.descriptor))), &document)).To(Succeed())
		Expect(document.Config.User).To(Equal("65532:65532"))
		roots := sh(`tar -xzf %s -C root; cat root/etc/ssl/certs/ca-certificates.crt`, blob(document.Layers[0]))
		Expect(x509.NewCertPool().AppendCertsFromPEM([]byte(roots))).To(BeTrue())

		// The second init is an upgrade that does not mention the gateway.
		sh(`%s init --image old --gateway; %[1]s init --image fedstack-controller:%s`, builtCLI(), version)
		command := sh(`%s join edge --agent --gateway http://gateway.invalid --image fedstack-controller --print 2>/dev/null |
kubectl create --dry-run=client -f - -o jsonpath='{..command[0]}'; kubectl delete kubefedcluster edge -n kube-federation-system >/dev/null`, builtCLI())
		Expect(sh(`! root%s --kubeconfig missing 2>&1`, command)).To(ContainSubstring("reading the kubeconfig"))
		controller := deployed(v1alpha1.DefaultSystemNamespace)
		Expect(controller.Flags).To(ContainElement(install.Gateway.Flag))
		controller.Program = filepath.Join(workDir, "root", document.Config.Entrypoint[0])
		propagate(builtCLI(), controller)
	})

	It("the chart, in another namespace", func() {
		helm, err := fleet.Tool(ctx, "helm", "helm")
		Expect(err).NotTo(HaveOccurred())
		sh(`%s lint --strict %s/deploy/chart; %[1]s install fedstack %[2]s/deploy/chart -n fleet --create-namespace`, helm, fleet.Root)
		const values = "sharding=true,replicas=2,image.tag=7,resources.limits.memory=1Gi,priorityClassName=system-cluster-critical"
		sh(`%s upgrade fedstack %s/deploy/chart -n fleet --set %s`, helm, fleet.Root, values)
		Expect(sh(`kubectl -n fleet get deployment fedstack-controller -o jsonpath='{.spec.replicas} {..image} {..resources} {..priorityClassName}'`)).
			To(Equal(`2 fedstack-controller:7 {"limits":{"memory":"1Gi"},"requests":{"cpu":"100m","memory":"128Mi"}} system-cluster-critical`))
		Expect(deployed("fleet").Flags).To(ContainElement("--sharded"))

		By("upgrading after init, and after an init that did not know of Helm")
		Expect(sh(`! %s init`, builtCLI())).To(ContainSubstring("add --kubefed-namespace fleet"))
		sh(`%s init --kubefed-namespace fleet --image other --dry-run | kubectl apply --server-side --force-conflicts --field-manager fedstackctl -f -`, builtCLI())
		Expect(sh(`%s init --kubefed-namespace fleet --image other`, builtCLI())).To(ContainSubstring("--image has no effect"))
		sh(`cp -r %s/deploy/chart next; sed -i.old 's/name: Cluster$/name: Where/' next/manifests/fedstack.io_stackbindings.yaml
%s upgrade fedstack next -n fleet --reuse-values --set image.tag=8`, fleet.Root, helm)
		Expect(sh(`kubectl -n fleet get deployment fedstack-controller -o jsonpath={..image}`)).To(Equal("fedstack-controller:8"))
		Expect(sh(`kubectl get crd stackbindings.fedstack.io -o jsonpath={..additionalPrinterColumns}`)).To(ContainSubstring("Where"))

		propagate(builtCLI(), deployed("fleet"))
		sh(`%s uninstall fedstack -n fleet; kubectl get federatedstacks`, helm)
		Expect(sh(`%s init --kubefed-namespace fleet`, builtCLI())).NotTo(ContainSubstring("Helm"))
	})

	It("the kustomization", func() {
		sh(`kubectl apply -k %s/deploy; kubectl wait --for condition=Established crd --all`, fleet.Root)
		Expect(sh(`%s init --image fedstack-controller | grep -v '\.kubefed\.io\|^FederatedTypeConfig'`, builtCLI())).NotTo(ContainSubstring(" created"))
		propagate(builtCLI(), deployed(v1alpha1.DefaultSystemNamespace))
	})
})
