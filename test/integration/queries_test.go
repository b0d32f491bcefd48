package integration

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/hub/exchange"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/view/query"
)

// These users have the built-in role of their name in the spec's namespace, and no other right.
const editor, viewer = "edit", "view"

func grantTenantRoles() {
	GinkgoHelper()
	for _, role := range []string{editor, viewer} {
		create(hub, roleBinding(role, role, "{kind: User, name: "+role+"}"))
		Eventually(tryRun).WithArguments("kubectl auth can-i create stackqueries -n "+ns+" --as "+role, "").Should(ContainSubstring("yes"))
	}
}

// runAs runs fedstackctl in the spec's namespace, and returns both its outputs and how it ended.
func runAs(user, input, line string) string {
	command := fleet.Command(ctx, "fedstackctl", strings.Fields(line+" -n "+ns+" --as "+user)...)
	command.Stdin = strings.NewReader(input)
	printed, _ := command.CombinedOutput() // The exit code is part of the result.
	return fmt.Sprintf("%s[exit %d]", printed, command.ProcessState.ExitCode())
}

// hubAs returns a client for a user, or with no name for the administrator.
func hubAs(user string) client.WithWatch {
	GinkgoHelper()
	config := rest.CopyConfig(hub.Config)
	config.Impersonate.UserName = user
	asUser, err := client.NewWithWatch(config, client.Options{Scheme: hubclient.NewScheme()})
	Expect(err).NotTo(HaveOccurred())
	return asUser
}

func queriesAs(user string) *query.Client {
	GinkgoHelper()
	pool := renderer.NewPool(renderer.Options{Program: fleet.Command(ctx, "fedstack-renderer").Path})
	DeferCleanup(pool.Close)
	return query.NewClient(hubAs(user), systemNamespace, pool)
}

func stackFile(spec Spec, sources ...*Object) string {
	file := newStack("app", spec)
	file.APIVersion, file.Kind = v1alpha1.GroupVersion.String(), v1alpha1.StackKind
	return manifests(append(sources, parse("%s", raw(file).Raw))...)
}

func queriesLeft() (string, error) { return tryRun("kubectl get stackqueries -o name -n "+ns, "") }

// newRawQuery returns a query that no client follows.
func newRawQuery(question v1alpha1.QuestionType) *v1alpha1.StackQuery {
	GinkgoHelper()
	inbox, err := exchange.NewInbox[query.Reply]()
	Expect(err).NotTo(HaveOccurred())
	asked := &v1alpha1.StackQuery{Spec: v1alpha1.StackQuerySpec{Question: v1alpha1.Question{Type: question}, PublicKey: inbox.PublicKey()}}
	asked.Namespace, asked.GenerateName = ns, "raw-"
	return asked
}

var _ = Describe("A tenant with only the built-in roles", mainSpecs, func() {
	const password = "correct-horse-battery"
	succeed := HaveSuffix("[exit 0]")
	hidePassword := Not(Or(ContainSubstring(password), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(password)))))

	BeforeEach(func() {
		ns = newNamespace("tenant")
		grantTenantRoles()
	})

	It("uses every verb on its own stack", func() {
		files := func(value string) string { return manifests(configMap("x", value), secret("db", password+value)) }
		const createApp = "create app --clusters a,b -f -"
		Expect(runAs(editor, files("1"), createApp+" --diff --summary")).To(And(
			MatchRegexp(`(?m)^create +ConfigMap %s/x +in a, b$`, ns), MatchRegexp(`(?m)^create +Secret %s/db +in a, b$`, ns), HaveSuffix("[exit 1]"),
		))
		Expect(runAs(editor, files("1"), createApp)).To(succeed)
		Expect(runAs(viewer, "", "wait app")).To(succeed)
		Expect(runAs(editor, files("1"), createApp+" --diff")).To(Equal("[exit 0]"))

		By("comparing as the user of its namespace, with the result that an administrator gets")
		log := recordWrites(a)
		printed := runAs(editor, files("2"), createApp+" --diff")
		Expect(printed).To(And(ContainSubstring("a, b: update ConfigMap"), ContainSubstring("*** (after)"), hidePassword))
		Expect(log.all()).To(HaveEach(And(HaveField("DryRun", true), HaveField("ImpersonatedUser", "fedstack:tenant:"+ns))))
		Expect(runAs("root --as-group system:masters", files("2"), createApp+" --diff")).To(Equal(printed))

		Expect(runAs(editor, files("2"), createApp)).To(succeed)
		for _, line := range []string{"wait app", "status app", "graph app", "rollout status app", "rollout history app", "leftovers"} {
			Expect(runAs(viewer, "", line)).To(succeed, line)
		}
		Expect(runAs(editor, "", "render app --cluster a")).To(And(ContainSubstring("name: db"), ContainSubstring(`"2"`), hidePassword, succeed))
		file := stackFile(Spec{Placement: on(a), Members: []Member{member(configMap("y", "3"))}})
		Expect(runAs(viewer, file, "validate -f -")).To(succeed)
		Expect(runAs(editor, file, "render -f - --cluster a")).To(And(ContainSubstring("name: \"y\""), succeed))
		Expect(runAs(editor, file, "diff -f - --summary")).To(MatchRegexp(`(?m)^delete +ConfigMap %s/x +in a, b$`, ns))
		for _, line := range []string{"suspend app --cluster a", "resume app --cluster a", "suspend app", "resume app", "rollout undo app"} {
			Expect(runAs(editor, "", line)).To(succeed, line)
		}
		Eventually(valueOf).WithArguments(a, "x").Should(Equal("1"))
		Expect(runAs(editor, "", "retry app")).To(ContainSubstring("nothing to retry"))

		By("naming the role that is missing")
		Expect(runAs(viewer, file, "diff -f -")).To(And(ContainSubstring("you need the role edit in namespace "+ns), HaveSuffix("[exit 2]")))
		Expect(runAs("stranger", "", "leftovers")).To(ContainSubstring("you need the role view in namespace " + ns))
		Expect(runAs(editor, "", "leftovers --delete --yes")).To(ContainSubstring("ask the hub's administrator"))
		Expect(queriesLeft()).To(BeEmpty())
		Expect(run("kubectl api-resources --categories fedstack -o name")).NotTo(ContainSubstring("stackqueries"))
	})

	It("sees its objects, manifests and revisions, but as a viewer nothing that comes from a Secret", func() {
		values := parse(`{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: "password: %s"}}`, password)
		create(hub, values)
		chart := archivedChart("chart", "1.0.0", map[string]string{
			"templates/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: charted}, data: {size: '{{ .Values.size }}', url: 'db:{{ .Values.password }}'}}",
		})
		chart.Chart.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "Secret", Name: "values"}}
		stack := createStack("app", Spec{Placement: on(c), Members: []Member{member(configMap("x", "1")), member(configMap("old", "1")), withChartValues(chart, "{size: small}")}})
		awaitReady(stack)
		refused := member(with(configMap("refused", "1"), "no", "data", "not a key"))
		setMembers(stack, member(configMap("x", "2")), withChartValues(chart, "{size: large}"), refused, member(configMap("last", "1"), "refused"))
		awaitState(stack, c, v1alpha1.StateFailed)
		Eventually(func() string { return run("kubectl --context c get configmaps -o yaml -n " + ns) }).Should(ContainSubstring("size: large"))
		key, id := client.ObjectKeyFromObject(stack), func(name string) string { return "ConfigMap " + ns + "/" + name }
		inState := func(name string, state v1alpha1.State, message string) OmegaMatcher {
			return And(HaveField("ID", id(name)), HaveField("State", state), HaveField("Message", ContainSubstring(message)))
		}

		for _, user := range []string{"", editor} {
			queries := queriesAs(user)
			Eventually(queries.Objects).WithArguments(ctx, key, "c", "").Should(ConsistOf(
				inState("x", v1alpha1.StateReady, ""), inState("charted", v1alpha1.StateReady, ""), inState("refused", v1alpha1.StateFailed, "not a key"),
				And(inState("last", v1alpha1.StateWaiting, "waits for refused"), HaveField("After", []string{id("refused")})),
			))
			Expect(queries.Manifest(ctx, key, "c", id("charted"))).To(And(ContainSubstring("size: large"), ContainSubstring("url: '***'")))
			Expect(queries.CompareRevisions(ctx, key, 1, 2, "c")).To(ConsistOf(
				And(HaveField("Object", id("x")), HaveField("Diff", ContainSubstring(`"2"`))),
				And(HaveField("Object", id("charted")), HaveField("Diff", And(ContainSubstring("-  size: small\n+  size: large"), hidePassword))),
				HaveField("Object", id("refused")), HaveField("Object", id("last")), And(HaveField("Object", id("old")), HaveField("Action", "delete")),
			))
		}

		queries := queriesAs(viewer)
		Expect(queries.Objects(ctx, key, "c", "chart")).To(ConsistOf(And(HaveField("ID", id("charted")), HaveField("Sensitive", true))))
		Expect(queries.Objects(ctx, key, "c", "x")).To(ConsistOf(HaveField("Sensitive", false)))
		Expect(queries.Manifest(ctx, key, "c", id("x"))).To(ContainSubstring(`"2"`))
		Expect(queries.Manifest(ctx, key, "c", id("charted"))).Error().To(MatchError(ContainSubstring("it takes the edit role")))
		Expect(queries.CompareRevisions(ctx, key, 2, 1, "c")).To(And(
			ContainElement(And(HaveField("Object", "member chart"), HaveField("Diff", ""))), Not(ContainElement(HaveField("Object", id("charted")))),
		))
		Expect(queries.CompareRevisions(ctx, key, 1, 9, "c")).Error().To(MatchError(ContainSubstring("has no revision 9")))
		Expect(runAs(viewer, "", "render app --cluster c")).To(And(ContainSubstring("member chart is left out"), Not(ContainSubstring("large")), succeed))
		Expect(runAs(viewer, "", "graph app -o mermaid")).To(And(ContainSubstring("charted"), succeed))

		By("falling back on what the hub has while the cluster is unreachable")
		disconnect(c)
		queries = queriesAs(editor)
		Eventually(queries.Objects).WithArguments(ctx, key, "c", "").Should(And(HaveLen(4), HaveEach(HaveField("State", BeEmpty()))))
		Expect(queries.Manifest(ctx, key, "c", id("charted"))).To(And(ContainSubstring("url: '***'"), hidePassword))
		Expect(queries.CompareRevisions(ctx, key, 1, 2, "c")).To(ContainElement(HaveField("Object", id("x"))))
	})

	It("learns nothing beyond its namespace's rights", func() {
		labelClusters(a)
		patch(hub, namespace(ns), "metadata: {annotations: {%s: %s=yes}}", v1alpha1.ClusterSelectorAnnotation, ns)
		compare := func(members ...Member) string {
			return runAs(editor, stackFile(Spec{Placement: on(a), Members: members}), "diff -f -")
		}
		Expect(queriesAs(viewer).Clusters(ctx, ns)).To(ConsistOf(And(HaveField("Name", "a"), HaveField("State", query.ClusterReady))))
		for _, namespace := range []string{"", "default"} {
			Expect(queriesAs(editor).Clusters(ctx, namespace)).Error().To(MatchError(apierrors.IsForbidden, "IsForbidden"))
		}
		elsewhere := stackFile(Spec{Placement: on(b), Members: []Member{member(configMap("x", "1"))}})
		for _, line := range []string{"diff -f -", "render -f - --cluster b", "leftovers --cluster b"} {
			Expect(runAs(editor, elsewhere, line)).To(And(ContainSubstring("may use only clusters labelled"), Not(ContainSubstring("ConfigMap"))), line)
		}

		By("reading in a cluster only what the admin role may, even before its RoleBinding exists")
		createForSpec(a, inNamespace(configMap(ns, password), "default"))
		create(a, configMap("mine", "before"))
		template := parse(`{apiVersion: v1, kind: PodTemplate, metadata: {name: theirs}, template: {spec: {containers: [{name: c, image: %s}]}}}`, password)
		create(a, template)
		Expect(compare(adoptingMember(configMap("mine", "after")))).To(And(ContainSubstring("before"), ContainSubstring("after"), HaveSuffix("[exit 1]")))
		Expect(compare(adoptingMember(inNamespace(configMap(ns, "guess"), "default")))).To(And(ContainSubstring("outside the stack's namespace"), hidePassword))
		Expect(compare(adoptingMember(with(template, []any{}, "template", "spec", "containers")))).To(And(ContainSubstring("forbidden"), hidePassword))

		By("fetching from no address that the namespace may not use")
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		DeferCleanup(server.Close)
		fromURL := Member{Name: "chart", Chart: &v1alpha1.Chart{Name: "chart", Location: v1alpha1.Location{URL: server.URL, Insecure: true}}}
		Expect(runAs(editor, stackFile(Spec{Placement: on(a), Members: []Member{fromURL}}), "diff -f - --allowed-sources "+server.URL)).To(
			ContainSubstring(v1alpha1.AllowedSourcesAnnotation))
		Expect(requests.Load()).To(BeZero())

		By("naming no stack of another namespace")
		tenant, platform := ns, newNamespace("platform")
		grantClusterAccess(platform)
		ns = platform
		awaitReady(deploy(member(inNamespace(configMap("taken", password), tenant))), createStack("kept", Spec{
			Placement: on(a), Members: []Member{withKeep(member(inNamespace(configMap("kept-by-them", "1"), tenant)))},
		}))
		theirs := newStack("kept", Spec{})
		ns = tenant
		mine := createStack("kept", Spec{Placement: on(a), Members: []Member{withKeep(member(configMap("kept-by-me", "1")))}})
		awaitReady(mine)
		deleteStack(mine)
		deleteStack(theirs)
		awaitGone(mine, theirs)
		Expect(compare(member(configMap("taken", "1")))).To(And(ContainSubstring("belongs to a stack of another namespace"), Not(ContainSubstring(platform)), hidePassword))
		Expect(runAs(viewer, "", "leftovers")).To(And(ContainSubstring("kept-by-me"), Not(ContainSubstring("kept-by-them")), succeed))
	})

	It("sends files and gets answers of any number of parts, which no one else can read", func() {
		versions, err := hubAs(viewer).Watch(ctx, &v1alpha1.StackQueryList{}, &client.ListOptions{Namespace: ns, Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		Expect(err).NotTo(HaveOccurred())
		var overheard []byte
		var inputParts, answerParts int32
		var listening sync.WaitGroup
		listening.Go(func() {
			for event := range versions.ResultChan() {
				version, isQuery := event.Object.(*v1alpha1.StackQuery)
				if !isQuery || event.Type == watch.Deleted {
					return
				}
				if input := version.Spec.Input; input != nil {
					overheard, inputParts = append(overheard, input.Data...), input.Count
				}
				if answer := version.Status.Answer; answer != nil {
					overheard, answerParts = append(overheard, answer.Data...), answer.Count
				}
			}
		})
		DeferCleanup(versions.Stop)

		noise := make([]byte, 600<<10)
		_, _ = rand.Read(noise) // It never fails.
		value := base64.StdEncoding.EncodeToString(noise)
		large, db := configMap("large", value), secret("db", password)
		file := stackFile(Spec{Placement: on(a), Members: []Member{refMember(large), refMember(db)}}, large, db)
		printed := runAs(editor, file, "render -f - --cluster a")
		Expect(strings.Replace(printed, value, "THE VALUE", 1)).To(And(ContainSubstring("THE VALUE"), hidePassword, succeed))
		listening.Wait()
		Expect([]int32{inputParts, answerParts}).To(HaveEach(BeNumerically(">", 1)))
		Expect(strings.Contains(string(overheard), password) || strings.Contains(string(overheard), value[:32])).To(BeFalse())
		Expect(run("kubectl get secrets,stackqueries -o name -n " + ns)).To(BeEmpty())
	})

	It("delays no other namespace with a flood, and leaves no query behind", func() {
		flooder := hubAs(viewer)
		for range 40 {
			// Each of these keeps its turn while it waits for input that a viewer cannot send.
			stuck := newRawQuery(v1alpha1.QuestionRender)
			stuck.Spec.HasInput, stuck.Finalizers = true, []string{"example.com/stay"}
			Expect(flooder.Create(ctx, stuck)).To(Succeed())
			Expect(flooder.Patch(ctx, stuck, client.MergeFrom(stuck))).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
		}
		Eventually(queriesLeft).Should(WithTransform(strings.Fields, HaveLen(32)))
		Expect(queriesAs(viewer).Clusters(ctx, ns)).Error().To(MatchError(ContainSubstring("has 32 unanswered queries")))
		flooded := ns
		ns = newNamespace("neighbor")
		grantTenantRoles()
		Expect(queriesAs(viewer).Clusters(ctx, ns)).To(HaveLen(3))

		By("deleting a query whose asker has gone")
		Expect(flooder.Create(ctx, newRawQuery(v1alpha1.QuestionClusters))).To(Succeed())
		Eventually(queriesLeft).Should(BeEmpty())
		ns = flooded
		Expect(hub.Client.DeleteAllOf(ctx, &v1alpha1.StackQuery{}, client.InNamespace(ns))).To(Succeed())
		Eventually(queriesLeft).Should(BeEmpty())
	})

	It("gets its answer from a controller that restarts, while an administrator needs none", func() {
		// The first request through this proxy for the object hangs, until its controller is killed.
		reached := make(chan struct{})
		var first atomic.Bool
		reroute(c, startProxy(c, func(w http.ResponseWriter, r *http.Request, proxy http.Handler) {
			if strings.HasSuffix(r.URL.Path, ns+"/configmaps/x") && !first.Swap(true) {
				close(reached)
				<-r.Context().Done()
				return
			}
			proxy.ServeHTTP(w, r)
		}))
		spec := Spec{Placement: on(c), Members: []Member{member(configMap("x", "1"))}}
		printed := make(chan string, 1)
		go func() { printed <- runAs(editor, stackFile(spec), "diff -f -") }()
		Eventually(reached).Should(BeClosed())
		fleet.KillController()
		code, _ := diff(newStack("app", spec))
		Expect(code).To(Equal(1))
		startController()
		Eventually(printed).Should(Receive(And(HavePrefix("c: create ConfigMap"), HaveSuffix("[exit 1]"))))
	})
})
