package helm

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

const (
	adminPassword  = "tr0ub4dor-horse"
	passwordValues = "{adminPassword: " + adminPassword + "}"
)

// identities returns the UID of every object that is no hook. Those of pods show a restart.
func (r release) identities() map[string]types.UID {
	uids := map[string]types.UID{}
	for key, object := range r.objects(byFedStack) {
		if !strings.HasPrefix(object.GetName(), hookPrefix) {
			uids[key] = object.GetUID()
		}
	}
	return uids
}

// diff returns what fedstackctl diff prints, which it also does when it exits with 1.
func (r release) diff(version, values string) string {
	GinkgoHelper()
	command := fleet.Command(ctx, "fedstackctl", "diff", "-f", "-")
	command.Stdin = strings.NewReader("---\n" + r.manifest(version, values))
	printed, _ := command.CombinedOutput()
	Expect(command.ProcessState.ExitCode()).To(Equal(1), "%s", printed)
	GinkgoWriter.Println(string(printed))
	return string(printed)
}

var _ = DescribeTable("A stack adopts a live release", func(namespace, serverSide string, upgrades int, prepare, retire func(release)) {
	r := newRelease("database", namespace)
	r.stackFields = "ownership: Adopt, onRemoval: Delete"
	for range 1 + upgrades {
		Expect(r.helmDeploy(byFedStack, "1.0.0", passwordValues, "--server-side="+serverSide)).To(Succeed())
	}
	kubectl(byFedStack, "rollout status deployment,statefulset -n "+namespace)
	// The CRD is the other specs' too.
	content := func() map[string]tree.Map {
		content := r.content(byFedStack)
		delete(content, "CustomResourceDefinition backups.database.example.com")
		return content
	}
	Eventually(r.identities).Should(WithTransform(countPods, Equal(2)))
	uids, before := r.identities(), content()
	nodePort := kubectl(byFedStack, "get service db -o jsonpath={.spec.ports[0].nodePort} -n "+namespace)

	Expect(r.orderOf(byFedStack, func() { prepare(r) })).To(BeEmpty())

	By("taking over, with the upgrade hooks and no others")
	Expect(r.orderOf(byFedStack, func() { r.deploy("1.0.0", passwordValues) })).To(Equal(strings.Fields("script migrate objects")))
	Expect(r.identities()).To(Equal(uids))
	Expect(content()).To(BeComparableTo(before))
	Expect(kubectl(byFedStack, "get deployment,statefulset,service,configmap,secret -l fedstack.io/managed --show-managed-fields -o yaml -n "+namespace)).
		NotTo(Or(ContainSubstring("meta.helm.sh"), ContainSubstring("manager: helm")))

	By("retiring the release")
	retire(r)
	Expect(r.helm(byFedStack, "", "status app")).To(MatchError(ContainSubstring("not found")))
	Expect(r.identities()).To(Equal(uids))

	By("dropping what the next version lacks, although Helm has set it")
	r.deploy("2.0.0", passwordValues)
	Expect(kubectl(byFedStack, "get deployment,service,configmap -o yaml -n "+namespace)).NotTo(MatchRegexp("(?i)dropped|readinessProbe"))
	Expect(kubectl(byFedStack, "get service db -o jsonpath={.spec.ports[0].nodePort} -n "+namespace)).To(Equal(nodePort))
	Expect(content()).To(HaveKeyWithValue("Secret looked-up", before["Secret looked-up"]))
	Expect(r.identities()).To(HaveKeyWithValue("Pod db-0", uids["Pod db-0"]))
	r.remove()
	Expect(content()).To(And(HaveKey("Secret looked-up"), Not(HaveKey("StatefulSet db"))))
},
	Entry("that was applied on the server, and outlives helm uninstall", "server-side", "true", 1, previewAdoption, func(r release) {
		Expect(r.helm(byFedStack, "", "uninstall app --no-hooks")).To(Succeed())
	}),
	Entry("that was written as Helm 3 did, and outlives its record", "client-side", "false", 0, previewAdoption, deleteRecord),
	Entry("with which it was first in conflict", "conflict", "true", 1, conflictWithRelease, deleteRecord),
)

func previewAdoption(r release) {
	By("showing beforehand only the password that would change")
	Expect(r.diff("1.0.0", "{}")).To(WithTransform(changedPasswords, Equal(1)))
	Expect(r.diff("1.0.0", passwordValues)).To(And(WithTransform(changedPasswords, BeZero()), Not(ContainSubstring(adminPassword))))
}

func conflictWithRelease(r release) {
	By("applying the stack without ownership: Adopt")
	r.stackFields = ""
	r.apply("1.0.0", passwordValues)
	Eventually(func() string {
		return run("", "kubectl get stackbindings -o jsonpath={..status.state} -n "+r.namespace)
	}).
		Should(BeEquivalentTo(v1alpha1.StateConflict))
}

func deleteRecord(r release) {
	kubectl(byFedStack, "delete secret -l owner=helm,name=app -n "+r.namespace)
}

func changedPasswords(diff string) int { return strings.Count(diff, "password: '*** (after)'") }

func countPods(uids map[string]types.UID) (count int) {
	for key := range uids {
		if strings.HasPrefix(key, "Pod ") {
			count++
		}
	}
	return count
}
