package integration

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/util/tree"
)

var _ = Describe("An input", Label("values"), func() {
	It("keeps its type and its text, is current, and causes no write at rest", func() {
		const awkward = `<a & "b">\` + "\u2028\n" + `$(fedstack.cluster.name) $(fedstack.inputs.count): {`
		source := withYAML(member(configMap("source", "1")), `outputs: [
			{name: text, value: self.data.added}, {name: count, value: "int(self.data.?count.orValue('1'))"}, {name: long, value: "21600000.0"},
			{name: keys, value: "{'b': 1, 'c': 2, 'a': 3, 'e': 4, 'd': 5}.map(k, k)"}]`)
		inputs := "inputs: [{name: text, member: source, output: text}, {name: count, member: source, output: count}, " +
			"{name: long, member: source, output: long}, {name: keys, member: source, output: keys}]"
		text := withYAML(member(configMap("x", "$(fedstack.inputs.text)|$(fedstack.inputs.long)|$(fedstack.inputs.keys)|$$(fedstack.inputs.text)")), "%s", inputs)
		web := withYAML(member(deployment("web", "v1")), "%s, overrides: [{clusterOverrides: [{op: add, path: /spec/replicas, value: $(fedstack.inputs.count)}]}]", inputs)
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{text, withPlacement(web, b), withPlacement(source, a)}})
		publish(a, awkward)
		awaitReplicaCounts(stack, "- 1 -")
		Expect([]string{valueOf(a, "x"), valueOf(b, "x")}).To(HaveEach(awkward + `|21600000|["a","b","c","d","e"]|$(fedstack.inputs.text)`))
		Expect(run("kubectl get sbind app.a -o jsonpath={.status.outputs[?(@.name=='long')].value} -n " + ns)).To(Equal("21600000"))
		patch(a, configMap("source", ""), "data: {count: '2'}")
		awaitReplicaCounts(stack, "- 2 -")
		for _, cluster := range fleet.Clusters[:2] {
			Eventually(func() string { return bindingIn(stack, cluster).Annotations["fedstack.io/inputs"] }).ShouldNot(ContainSubstring(`},{`))
		}

		logs := []writeLog{recordWrites(a), recordWrites(b), recordWrites(hub)}
		restartController()
		// Any sync would write a status that it does not find equal to its own.
		patch(a, configMap("source", ""), "metadata: {annotations: {touched: 'yes'}}")
		remove(b, configMap("x", ""))
		Eventually(valueOf).WithArguments(b, "x").Should(HavePrefix(awkward))
		Expect(logs[0].attempted()).To(BeEmpty())
		Expect(logs[1].attempted()).To(Equal([]string{"x"}))
		Expect(logs[2].attempted()).NotTo(ContainElement("app.a"))
	})

	It("is waited for by name, keeps a value that goes missing or out of reach, and is still repaired", func() {
		source := withYAML(member(configMap("source", "1")), "outputs: [{name: out, value: self.data.added}]")
		stack := createStack("app", Spec{Placement: on(a, b), Members: []Member{withPlacement(source, a), consumer("")}})
		awaitState(stack, a, v1alpha1.StateWaiting, "x waits for input in from output out of source (no value yet)")
		awaitState(stack, b, v1alpha1.StateWaiting, "x waits for input in from output out of source (no value yet in a)")
		Expect(run("fedstackctl render app --cluster b -n " + ns)).To(containAll([]string{"# x: input in waits for output out of source", "value: $(fedstack.inputs.in)"}))
		_, printed := diff(stack)
		Expect(printed).To(containAll([]string{"create ConfigMap " + ns + "/x, which waits for the values of its inputs", "# input in waits for output out of source"}))
		publish(a, "first")
		awaitReady(stack)
		Expect(run("fedstackctl status app -n " + ns)).To(ContainSubstring(`x: input in = "first", from output out of source in a`))
		Expect(run("fedstackctl status app --cluster a -n " + ns)).To(ContainSubstring(`source: output out = "first"`))
		Expect(run("fedstackctl render app --cluster b -n " + ns)).To(containAll([]string{`# x: input in = "first", from output out of source in a`, "value: first"}))

		patch(a, configMap("source", ""), "data: {added: null}")
		Eventually(status(stack)).Should(And(
			haveWarning("InputKeepsLastValue", "input in", "missing in a"), haveWarning("InputKeepsLastValue", "missing in this cluster"), haveCondition(v1alpha1.ConditionReady)))
		Expect(valuesOfX()).To(Equal("first first absent"))
		edit(stack, func(spec *Spec) { spec.Placement = on(a, b, c) })
		Eventually(valuesOfX).Should(Equal("first first first"))

		publish(a, "second")
		Eventually(valuesOfX).Should(Equal("second second second"))
		disconnect(a)
		Eventually(status(stack)).Should(haveWarning("InputKeepsLastValue", "a unreachable"))
		awaitState(stack, b, v1alpha1.StateReady)
		patch(b, configMap("x", ""), "data: {value: drifted}")
		Eventually(valueOf).WithArguments(b, "x").Should(Equal("second"))
	})

	It("that does not fit fails only its consumer, which keeps what it has", func() {
		source := withYAML(member(configMap("source", "1")), `outputs: [{name: out, value: "self.data.?added.orValue('')"}]`)
		picky := consumer(`value: "self == 'number' ? dyn(1) : self == 'error' ? dyn(1/0) : dyn('ok')"`)
		label := withYAML(member(with(configMap("label", "1"), "$(fedstack.inputs.in)", "metadata", "labels", "a")),
			`inputs: [{name: in, member: source, output: out, value: "self == 'number' ? dyn([1]) : dyn('ok')"}]`)
		spec := Spec{Placement: on(a, b), Members: []Member{withPlacement(source, a), withPlacement(picky, b), withPlacement(label, b), member(configMap("other", "1"))}}
		stack := createStack("app", spec)
		awaitReady(stack)
		members := func() []v1alpha1.MemberStatus { return bindingIn(stack, b).Status.Members }
		hasFailed := func(name string, message ...string) OmegaMatcher {
			return ContainElement(And(HaveField("Name", name), HaveField("State", v1alpha1.StateFailed), HaveField("Message", containAll(message))))
		}
		publish(a, "number")
		Eventually(members).Should(And(hasFailed("x", "input in may have the wrong type", "expected string"), hasFailed("label", "input in does not fit", "metadata.labels.a must be a string")))
		publish(a, "error")
		Eventually(members).Should(hasFailed("x", "input in: division by zero"))
		publish(a, strings.Repeat("x", 70<<10))
		Eventually(members).Should(hasFailed("x", "input in from output out of source", "the limit is 64 KiB"))
		awaitState(stack, a, v1alpha1.StateReady)

		edit(stack, func(spec *Spec) { spec.Members[3] = member(configMap("other", "2")) })
		Eventually(valueOf).WithArguments(b, "other").Should(Equal("2"))
		patch(b, configMap("x", ""), "data: {value: drifted}")
		Eventually(valueOf).WithArguments(b, "x").Should(Equal("ok"))
		publish(a, "")
		awaitReady(stack)
	})

	It("takes this cluster's value from another stack, or else the one that the others agree on", func() {
		base := createStack("base", Spec{Placement: on(a, b), Members: []Member{producer("1")}})
		app := createStack("app", Spec{Placement: on(a, b, c), Members: []Member{consumer("stack: base")}})
		awaitReady(base, app)
		Expect(valuesOfX()).To(Equal("1 1 1"))
		publish(b, "b")
		awaitState(app, c, v1alpha1.StateFailed, "its values in a and b differ")
		Eventually(valuesOfX).Should(Equal("1 1b 1"))

		By("letting go of a producer that has another placement")
		edit(base, func(spec *Spec) { spec.Placement = on(b) })
		Eventually(valuesOfX).Should(Equal("1b 1b 1b"))
		Eventually(valueOf).WithArguments(a, "source").Should(Equal("absent"))

		By("reporting a cycle")
		edit(app, func(spec *Spec) {
			spec.Members[0] = withYAML(spec.Members[0], "outputs: [{name: back, value: self.data.value}]")
		})
		setMembers(base, withYAML(producer("2"), "inputs: [{name: back, stack: app, member: x, output: back}]"))
		awaitStalled(base, "dependency cycle: source of "+ns+"/base -> x of "+ns+"/app")
	})

	It("gets a new revision's value in its turn, other changes at once, and current ones on a rollback", func() {
		stack := createStack("app", stagedSpec("", "approval: true", "", withPlacement(producer("1"), a), consumer("")))
		rolloutCommand("approve", stack)
		awaitReady(stack)

		By("a revision that leaves the producer as it is")
		edit(stack, func(spec *Spec) { spec.Members = append(spec.Members, member(configMap("other", "1"))) })
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
		publish(a, "a")
		Eventually(valuesOfX).Should(Equal("1a 1a 1a"))

		By("one that changes it")
		stack.Spec.Members[0] = withPlacement(producer("2"), a)
		_, printed := diff(stack)
		Expect(printed).To(ContainSubstring("this change may give input in from output out of source another value"))
		setMembers(stack, stack.Spec.Members...)
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("2a"))
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
		Expect(valuesOfX()).To(Equal("2a 1a 1a"))
		rolloutCommand("approve", stack)
		awaitReady(stack)
		Expect(valuesOfX()).To(Equal("2a 2a 2a"))

		By("suspending, and rolling back")
		edit(stack, func(spec *Spec) { spec.Suspend = true })
		awaitState(stack, b, v1alpha1.StateSuspended)
		publish(a, "b")
		awaitState(stack, b, v1alpha1.StateSuspended, "x has a pending update")
		Expect(valuesOfX()).To(Equal("2a 2a 2a"))
		edit(stack, func(spec *Spec) { spec.Suspend = false })
		rolloutCommand("undo", stack)
		Eventually(valuesOfX).Should(Equal("1b 1b 1b"))
	})

	It("from all clusters takes each as it stands in a rollout, and leaves out those that cannot give one", func() {
		stack := createStack("app", stagedSpec("", "approval: true", "", producer("1"), listConsumer("")))
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
		Expect(valuesOfX()).To(Equal("a=1 absent absent"))
		Eventually(status(stack)).Should(haveWarning("InputIncomplete", "leaves out b, c"))
		reconnect := disconnect(c)
		rolloutCommand("approve", stack)
		Eventually(valuesOfX).Should(Equal("a=1,b=1 a=1,b=1 absent"))
		reconnect()
		awaitReady(stack)
		Eventually(valuesOfX).Should(Equal("a=1,b=1,c=1 a=1,b=1,c=1 a=1,b=1,c=1"))

		setMembers(stack, producer("2"), listConsumer(""))
		awaitPhase(stack, v1alpha1.RolloutAwaitingApproval)
		Expect(valuesOfX()).To(Equal("a=2,b=1,c=1 a=1,b=1,c=1 a=1,b=1,c=1"))
		publish(b, "b")
		Eventually(valuesOfX).Should(Equal("a=2,b=1b,c=1 a=1,b=1b,c=1 a=1,b=1b,c=1"))
		rolloutCommand("approve", stack)
		Eventually(valuesOfX).Should(Equal("a=2,b=2b,c=2 a=2,b=2b,c=2 a=2,b=2b,c=2"))

		By("keeping the entry of a cluster that goes down, through a restart and the loss of all statuses")
		awaitReady(stack)
		disconnect(c)
		Eventually(status(stack)).Should(haveWarning("InputKeepsLastValue", "c unreachable"))
		fleet.StopController()
		for _, cluster := range fleet.Clusters {
			run(`kubectl patch sbind app.` + cluster.Name + ` --subresource status --type merge -p {"status":null} -n ` + ns)
		}
		logs := []writeLog{recordWrites(a), recordWrites(b)}
		startController()
		Eventually(func() v1alpha1.State { return bindingIn(stack, a).Status.State }).Should(Equal(v1alpha1.StateReady))
		Expect(slices.Concat(logs[0].attempted(), logs[1].attempted())).To(BeEmpty())
		publish(a, "a")
		Eventually(valueOf).WithArguments(b, "x").Should(Equal("a=2a,b=2b,c=2"))
	})

	It("changes even while the consumer's next revision waits for a newer one of another stack", func() {
		base := createStack("base", stagedSpec("", "approval: true", "", producer("1")))
		rolloutCommand("approve", base)
		app := createStack("app", Spec{Placement: on(a, b), Members: []Member{consumer("stack: base")}})
		awaitReady(base, app)
		setMembers(base, producer("2"))
		awaitPhase(base, v1alpha1.RolloutAwaitingApproval)
		setMembers(app, withYAML(consumer("stack: base"), "template: %s", raw(configMap("x", "new:$(fedstack.inputs.in)")).Raw))
		awaitState(app, b, v1alpha1.StateWaiting, "its latest revision has yet to reach b")
		publish(b, "b")
		Eventually(valuesOfX).Should(Equal("new:2 1b absent"))
		rolloutCommand("approve", base)
		Eventually(valuesOfX).Should(Equal("new:2 new:2b absent"))
	})

	It("reaches a hook before it runs, and runs no hook again when it changes", func() {
		job := with(migrationJob("image-$(fedstack.inputs.in)"), "pre-install,pre-upgrade", "metadata", "annotations", "helm.sh/hook")
		hook := withYAML(member(job), "inputs: [{name: in, member: source, output: out}]")
		log := recordWrites(a)
		stack := deploy(producer("1"), hook, consumer(""))
		awaitReady(stack)
		image := func() string { return tree.String(firstContainer(get(a, job)), "image") }
		Expect(log.created()).To(Equal([]string{"source", "migrate", "x"}))
		Expect(image()).To(HaveSuffix("image-1"))
		publish(a, "a")
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("1a"))
		awaitSync(stack)
		Expect(image()).To(HaveSuffix("image-1"))
		setMembers(stack, producer("2"), hook, consumer(""))
		awaitReady(stack)
		Expect(image()).To(HaveSuffix("image-2a"))
	})

	It("crosses shards", func() {
		startReplica("--sharded")
		startReplica("--sharded")
		awaitShards(2)
		secretSource := withYAML(member(secret("password", "first")), "outputs: [{name: out, value: self.data.value}]")
		secretCopy := withYAML(member(parse("{apiVersion: v1, kind: Secret, metadata: {name: copy}, data: {value: $(fedstack.inputs.in)}}")),
			"inputs: [{name: in, member: password, output: out}]")
		stack := createStack("app", Spec{Placement: on(a, b, c), Members: []Member{producer("1"), listConsumer(""), withPlacement(secretSource, a), secretCopy}})
		awaitReady(stack)
		for _, cluster := range fleet.Clusters {
			publish(cluster, cluster.Name)
		}
		edit(stack, func(spec *Spec) { spec.Members[2].Template = raw(secret("password", "second")) })
		for _, cluster := range fleet.Clusters {
			Eventually(valueOf).WithArguments(cluster, "x").Should(Equal("a=1a,b=1b,c=1c"))
			Eventually(secretValueOf).WithArguments(cluster, "copy", "value").Should(Equal("second"))
		}
	})
})
