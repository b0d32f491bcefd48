package integration

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/sandbox"
)

const missingImage = "registry.example/web:" + sandbox.MissingTag

// workload is deployment for any kind with a pod template, with more fields of the pod's spec in YAML.
func workload(kind, name, podState, podSpec string) *Object {
	object := with(deployment(name, "v1"), kind, "kind")
	for field, value := range tree.Object(parse("{kind: Pod, spec: {%s}}", podSpec).Object, "spec") {
		object = with(object, value, "spec", "template", "spec", field)
	}
	switch kind {
	case "DaemonSet":
		delete(tree.Object(object.Object, "spec"), "replicas")
	case "Job":
		object = with(with(migrationJob(""), name, "metadata", "name"), tree.Object(object.Object, "spec", "template"), "spec", "template")
		object = with(object, "Never", "spec", "template", "spec", "restartPolicy")
	}
	return withPodState(object, podState)
}

// membersOf returns a function for Eventually that reads the members of a stack in cluster a.
func membersOf(stack *Stack) func(Gomega) []v1alpha1.MemberStatus {
	return func(g Gomega) []v1alpha1.MemberStatus {
		var list v1alpha1.StackBindingList
		g.Expect(hub.Client.List(ctx, &list, client.InNamespace(stack.Namespace), client.MatchingFields{"spec.stack": stack.Name, "spec.cluster": a.Name})).To(Succeed())
		g.Expect(list.Items).To(HaveLen(1))
		return list.Items[0].Status.Members
	}
}

// fault is an object that is not ready, and what its member's status must say.
type fault struct {
	object           *Object
	reason           v1alpha1.CauseReason
	subject, message string
}

func (f fault) matcher() types.GomegaMatcher {
	id := fmt.Sprintf("%s %s/%s", f.object.GetKind(), defaultNamespace(f.object).GetNamespace(), f.object.GetName())
	return ContainElement(And(
		HaveField("Cause", v1alpha1.Cause{Reason: f.reason, Object: id, Subject: f.subject}), HaveField("Message", HavePrefix(id+" "+f.message)),
	))
}

func deployFaults(faults []fault) *Stack {
	GinkgoHelper()
	var members []Member
	for _, f := range faults {
		members = append(members, member(f.object))
	}
	stack := deploy(members...)
	for _, f := range faults {
		Eventually(membersOf(stack)).Should(f.matcher())
	}
	return stack
}

// podWatches returns how many watches of single namespaces' pods and Events a cluster serves.
func podWatches(cluster *sandbox.Cluster) (count int) {
	GinkgoHelper()
	for line := range strings.Lines(run("kubectl get --raw /metrics --context " + cluster.Name)) {
		labels, value, _ := strings.Cut(line, " ")
		isEvidence := strings.Contains(labels, `resource="pods"`) || strings.Contains(labels, `resource="events"`)
		if strings.HasPrefix(labels, "apiserver_longrunning_requests{") && isEvidence && strings.Contains(labels, `scope="namespace"`) {
			open, err := strconv.Atoi(strings.TrimSpace(value))
			Expect(err).NotTo(HaveOccurred())
			count += open
		}
	}
	return count
}

var _ = Describe("The cause", func() {
	It("is named for each fault of a pod, and is not written again for a restart of the pod or the controller", runsLong, func() {
		const notReady = "is not ready: "
		create(a, configMap("settings", "1"))
		create(a, volumeClaim("slow", "nowhere"))
		env := func(source string) string {
			return "containers: [{name: main, image: v1, env: [{name: X, valueFrom: {" + source + "}}]}]"
		}
		checked := func(name, podSpec string) *Object {
			return workload("Deployment", name, sandbox.PodCheckReferences, podSpec)
		}
		faults := []fault{
			{deployment("image", missingImage), v1alpha1.CauseImagePull, missingImage, notReady + "cannot pull image " + missingImage + ": not found (0/1 ready)"},
			{workload("StatefulSet", "crash", sandbox.PodCrash, ""), v1alpha1.CauseCrash, "main", notReady + "container main exits with code 1"},
			{
				workload("ReplicaSet", "init", sandbox.PodCrashInit, "initContainers: [{name: setup, image: v1}]"),
				v1alpha1.CauseCrash, "setup", notReady + "init container setup exits with code 1",
			},
			{
				workload("Deployment", "memory", sandbox.PodOutOfMemory, "containers: [{name: main, image: v1, resources: {limits: {memory: 64Mi}}}]"),
				v1alpha1.CauseOutOfMemory, "main", notReady + "container main runs out of memory: its limit is 64Mi",
			},
			{workload("Deployment", "large", sandbox.PodUnschedulable, ""), v1alpha1.CauseUnschedulable, "Insufficient cpu", notReady + "no node fits its pods: Insufficient cpu, had"},
			{workload("Deployment", "readiness", sandbox.PodFailReadiness, ""), v1alpha1.CauseProbeFailed, "main", notReady + "container main fails its readiness probe: HTTP status 503"},
			{workload("Deployment", "liveness", sandbox.PodFailLiveness, ""), v1alpha1.CauseProbeFailed, "main", notReady + "container main fails its liveness probe"},
			{workload("Deployment", "startup", sandbox.PodFailStartup, ""), v1alpha1.CauseProbeFailed, "main", notReady + "container main fails its startup probe: connection refused"},
			{checked("env", env("secretKeyRef: {name: db, key: password}")), v1alpha1.CauseMissingConfig, "Secret db", notReady + "Secret db does not exist"},
			{checked("env-key", env("configMapKeyRef: {name: settings, key: url}")), v1alpha1.CauseMissingConfig, "key url of ConfigMap settings", notReady + "key url of"},
			{checked("volume", "volumes: [{name: tls, secret: {secretName: cert}}]"), v1alpha1.CauseMissingConfig, "Secret cert", notReady + "Secret cert does not exist"},
			{
				checked("volume-key", "volumes: [{name: etc, configMap: {name: settings, items: [{key: ini, path: ini}]}}]"),
				v1alpha1.CauseMissingConfig, "key ini of ConfigMap settings", notReady + "key ini of",
			},
			{
				checked("claim", "volumes: [{name: data, persistentVolumeClaim: {claimName: slow}}]"),
				v1alpha1.CauseUnboundClaim, "slow", notReady + "PersistentVolumeClaim slow is not bound: StorageClass nowhere does not exist",
			},
			{workload("Job", "job", sandbox.PodFail, ""), v1alpha1.CauseCrash, "main", "has failed: container main exits with code 1 ("},
			{
				parse("{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: main, image: %q}]}}", missingImage),
				v1alpha1.CauseImagePull, missingImage, notReady + "cannot pull image",
			},
		}
		stack := deployFaults(faults)
		Eventually(podWatches).WithArguments(a).Should(Equal(2), "all workloads share a watch of pods and one of Events")
		Expect(run("kubectl get fstack,sbind -o yaml -n " + ns)).NotTo(ContainSubstring("hunter2"))

		written := bindingsOf(stack)[0].ResourceVersion
		restarts := func(g Gomega) int32 {
			pod := &corev1.Pod{}
			g.Expect(a.Client.Get(ctx, client.ObjectKey{Namespace: ns, Name: "crash-0"}, pod)).To(Succeed())
			return pod.Status.ContainerStatuses[0].RestartCount
		}
		before := restarts(Default)
		Eventually(restarts).Should(BeNumerically(">", before))
		restartController()
		Eventually(podWatches).WithArguments(a).Should(Equal(2))
		before = restarts(Default)
		Eventually(restarts).Should(BeNumerically(">", before))
		Expect(bindingsOf(stack)[0].ResourceVersion).To(Equal(written))

		By("watching no pod once the workloads are ready or gone, and keeping the cause of a Job without its pods")
		run("kubectl --context a delete pods --wait=false -l job-name=job -n " + ns)
		create(a, with(secret("db", ""), "x", "stringData", "password"))
		job := faults[len(faults)-2]
		setMembers(stack, member(checked("env", env("secretKeyRef: {name: db, key: password}"))), member(deployment("image", "v2")), member(job.object))
		Eventually(membersOf(stack)).Should(And(job.matcher(), ContainElements(
			v1alpha1.MemberStatus{Name: "env", State: v1alpha1.StateReady, Applied: true}, v1alpha1.MemberStatus{Name: "image", State: v1alpha1.StateReady, Applied: true},
		)))
		Eventually(podWatches).WithArguments(a).Should(BeZero())
	})

	It("is named for pods that a quota or admission refuses", func() {
		const anyNode = "tolerations: [{operator: Exists}]"
		strict := ns + "-strict"
		create(a, with(namespace(strict), "restricted", "metadata", "labels", "pod-security.kubernetes.io/enforce"))
		createForSpec(a, parse("{apiVersion: v1, kind: Node, metadata: {name: %s}}", ns))
		// The quota controller does not run here, so the spec keeps the count.
		quota := parse("{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: '0'}}}")
		create(a, quota)
		Expect(a.Client.Status().Patch(ctx, defaultNamespace(quota), client.RawPatch("application/merge-patch+json", []byte(`{"status":{"hard":{"pods":"0"},"used":{"pods":"0"}}}`)))).To(Succeed())
		Eventually(func() error {
			return a.Client.Create(ctx, defaultNamespace(parse("{apiVersion: v1, kind: Pod, metadata: {name: x}, spec: {containers: [{name: x, image: x}]}}")), client.DryRunAll)
		}).Should(MatchError(ContainSubstring("exceeded quota")))

		faults := []fault{{workload("Deployment", "account", "", "serviceAccountName: runner"), v1alpha1.CauseMissingConfig, "ServiceAccount runner", "is not ready: ServiceAccount runner does"}}
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "Job"} {
			name := strings.ToLower(kind)
			faults = append(faults,
				fault{workload(kind, name, "", anyNode), v1alpha1.CauseQuotaExceeded, "team", "is not ready: ResourceQuota team refuses its pods: they would exceed pods=0 ("},
				fault{
					inNamespace(workload(kind, name+"-strict", "", anyNode), strict),
					v1alpha1.CauseAdmissionDenied, "PodSecurity restricted", "is not ready: PodSecurity restricted refuses its pods: allowPrivilegeEscalation",
				})
		}
		Eventually(find).WithArguments(a, inNamespace(parse("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}"), strict)).ShouldNot(BeNil())
		deployFaults(faults)
	})

	It("is that of the current pods, reaches the stacks that wait, and stays in the message of a failed rollout", runsLong, func() {
		// It has the same labels, and sorts first.
		createForSpec(a, with(deployment("db", "a:"+sandbox.MissingTag), "other", "metadata", "name"))
		db := createStack("db", Spec{Placement: on(a), Members: []Member{member(deployment("db", "b:"+sandbox.MissingTag))}})
		api := createStack("api", Spec{Placement: on(b), Dependencies: onStackEverywhere("db"), Members: []Member{member(configMap("api", "1"))}})
		web := createStack("web", Spec{Placement: on(b), Dependencies: onStack("api"), Members: []Member{member(configMap("web", "1"))}})
		// Only the stacks between can tell this one of the fault.
		edge := createStack("edge", Spec{Placement: on(b), Dependencies: onStack("web"), Members: []Member{member(configMap("edge", "1"))}})
		outsider := newStack("outsider", Spec{Placement: on(a), Dependencies: onStack("db"), Members: []Member{member(configMap("x", "1"))}})
		outsider.Namespace, outsider.Spec.Dependencies.InKubefedCluster[0].Namespace = newNamespace("tenant"), ns
		Expect(hub.Client.Create(ctx, outsider)).To(Succeed())

		hook := with(workload("Job", "migrate", sandbox.PodOutOfMemory, ""), "pre-install", "metadata", "annotations", "helm.sh/hook")
		hooked := createStack("hooked", Spec{Placement: on(a), Members: []Member{member(hook), member(configMap("app", "1"))}})
		slow := with(deployment("slow", missingImage), int64(1), "spec", "progressDeadlineSeconds")
		staged := createStack("staged", Spec{Placement: on(a), Members: []Member{member(slow)}, Rollout: &v1alpha1.Rollout{ProgressDeadline: &metav1.Duration{Duration: time.Hour}}})

		root := "Deployment " + ns + "/db: cannot pull image b:missing)"
		awaitState(db, a, v1alpha1.StateProgressing, "cannot pull image b:missing")
		awaitState(api, b, v1alpha1.StateWaiting, "(not ready in a: "+root)
		awaitState(web, b, v1alpha1.StateWaiting, "(not ready: stack "+ns+"/db in a: "+root)
		awaitState(edge, b, v1alpha1.StateWaiting, "(not ready: stack "+ns+"/db in a: "+root)
		Expect(run("kubectl get fstack web -n " + ns)).To(ContainSubstring(root))
		awaitSync(outsider)
		awaitState(outsider, a, v1alpha1.StateWaiting, "(not ready)")
		awaitStalled(hooked, "has failed: container main runs out of memory")
		awaitStalled(staged, "failed: slow: ", "has failed: cannot pull image "+missingImage+": not found (Progress deadline exceeded)")

		// The pod of the old ReplicaSet stays, since the new one never gets ready.
		setMembers(db, member(withPodState(deployment("db", "v2"), sandbox.PodCrash)))
		awaitState(web, b, v1alpha1.StateWaiting, "Deployment "+ns+"/db: container main crashes")
		Expect(run("kubectl --context a get pods -o yaml -n " + ns)).To(ContainSubstring("b:missing"))
		setMembers(db, member(deployment("db", "v3")))
		awaitReady(db, api, web, edge, outsider)
	})

	It("of a stuck canary reaches the stacks that wait for the rollout, in any shard", func() {
		runControllerWith("--sharded")
		db := createStack("db", stagedSpec("", "", "", member(deployment("db", "v1"))))
		awaitReady(db)
		setMembers(db, member(with(deployment("db", missingImage), int64(1), "spec", "progressDeadlineSeconds")))
		api := createStack("api", Spec{Placement: on(b), Dependencies: onStack("db"), Members: []Member{member(configMap("api", "1"))}})
		web := createStack("web", Spec{Placement: on(b), Dependencies: onStack("api"), Members: []Member{member(configMap("web", "1"))}})
		root := "Deployment " + ns + "/db: cannot pull image " + missingImage
		awaitState(api, b, v1alpha1.StateWaiting, "(its latest revision has yet to reach b: in a, "+root)
		awaitState(web, b, v1alpha1.StateWaiting, "(not ready: stack "+ns+"/db in a: "+root)
	})

	It("is read with the stack's own rights, and has no value of a Secret", func() {
		revokeClusterAccess()
		createClusterNamespace(c, ns)
		rejoinAfterwards(c)
		run("fedstackctl unjoin c")
		run("fedstackctl join c --namespaces " + ns)
		create(hub, secret("values", "registry: s3cr3t-host"))
		chart := archivedChart("web", "1.0.0", map[string]string{"templates/web.yaml": manifests(deployment("web", "{{ .Values.registry }}/app:"+sandbox.MissingTag))})
		chart.Chart.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "Secret", Name: "values", Key: "value"}}
		sensitive := createStack("sensitive", Spec{Placement: on(c), Members: []Member{chart}})

		create(a, parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: blind}, rules: [{apiGroups: [apps], resources: ["*"], verbs: ["*"]}]}`))
		create(a, with(roleBinding("blind", "blind", "{kind: ServiceAccount, name: blind, namespace: "+ns+"}"), "Role", "roleRef", "kind"))
		blind := createStack("blind", Spec{Placement: on(a), ServiceAccountName: "blind", Members: []Member{member(deployment("blind", missingImage))}})
		awaitState(blind, a, v1alpha1.StateProgressing, "0/1 ready")
		tenant := deploy(member(deployment("web", missingImage)))
		awaitState(tenant, a, v1alpha1.StateProgressing, "cannot pull image")

		awaitState(sensitive, c, v1alpha1.StateProgressing, "cannot pull image [redacted]: not found")
		Expect(run("kubectl get fstack,sbind,events -o yaml -n " + ns)).NotTo(ContainSubstring("s3cr3t"))

		awaitSync(blind)
		Expect(membersOf(blind)(Default)).To(ConsistOf(And(
			HaveField("Message", "Deployment "+ns+"/blind 0/1 ready"), HaveField("Cause", v1alpha1.Cause{Object: "Deployment " + ns + "/blind"}),
		)))
		setMembers(blind, member(deployment("blind", "v2")))
		awaitReady(blind)
		deleteStack(sensitive)
		awaitGone(sensitive)
	})
})
