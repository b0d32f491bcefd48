package browser

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
)

// userWith returns the flags for a user who has a role in a namespace of the hub, or with no role has nothing.
func userWith(role, namespace string) []string {
	GinkgoHelper()
	name := "user-" + role + "-" + namespace
	run("kubectl create serviceaccount -n " + namespace + " " + name)
	if role != "" {
		run("kubectl create rolebinding -n " + namespace + " " + name + " --clusterrole " + role + " --serviceaccount " + namespace + ":" + name)
	}
	kubeconfig, err := fleet.KubeconfigOf(ctx, namespace, name)
	Expect(err).NotTo(HaveOccurred())
	return []string{"--kubeconfig", kubeconfig, "--namespace", namespace}
}

var _ = Describe("The page", func() {
	It("shows a viewer one namespace, with no more than their own rights", func() {
		url, _ := startDashboard(userWith("fedstack-view", "shop")...)
		open(url, "/")
		Eventually(text(".matrix tbody th a")).Should(Equal("shop|checkout"))
		Eventually(text(".tile:nth-child(3)")).Should(Equal("Clusters 3 of 3 ready"))
		click(".problem a", "shop/shop")
		Eventually(text("aside pre")).Should(ContainSubstring("image: postgres:missing"))
		Eventually(text("aside")).Should(ContainSubstring("Add a context named us"))
		Eventually(text(section("Events on the hub"))).Should(ContainSubstring("You lack a permission"))
		click("main button", "Suspend")
		click("dialog button", "Confirm")
		Eventually(text("dialog [role=alert]")).Should(HavePrefix("You may not change this stack. Ask for the edit role in namespace shop."))
		screenshot("viewer")
		Expect(field("shop", "shop", ".spec.suspend")()).To(BeEmpty())
	})

	It("says what to do when the user may see nothing, and when there is nothing", func() {
		url, _ := startDashboard(userWith("", "default")...)
		open(url, "/")
		Eventually(text(".notice")).Should(MatchRegexp(`^You may not see this Ask an administrator for the view role.*namespace default`))
		lookAt("forbidden")
		run("kubectl create rolebinding -n default late --clusterrole fedstack-view --serviceaccount default:user--default")
		Eventually(text(".notice")).Should(MatchRegexp(`^There are no stacks yet .*fedstackctl create`))
		lookAt("empty")
	})

	It("gets no Secret's value, and loads nothing from elsewhere", func() {
		open(adminURL, "/stacks/shop/shop?cluster=eu&member=credentials")
		Eventually(text("aside pre")).Should(ContainSubstring("POSTGRES_PASSWORD"))
		Expect(evaluate[bool](`performance.getEntriesByType('resource').every(entry => entry.name.startsWith(location.origin + '/'))`)()).To(BeTrue())
		Expect(evaluate[bool](`Promise.all(performance.getEntriesByType('resource').filter(entry => entry.initiatorType === 'fetch')
			.map(entry => fetch(entry.name).then(response => response.text()))).then(all => window.received = all.join()), true`)()).To(BeTrue())
		Eventually(evaluate[string]("window.received ?? ''")).Should(And(ContainSubstring("POSTGRES_PASSWORD"),
			Not(ContainSubstring("opensesame")), Not(ContainSubstring(base64.RawStdEncoding.EncodeToString([]byte("opensesam"))))))
	})

	It("keeps text from stacks and clusters as text, and follows a stack until it is gone", func() {
		const markup = `<img id=injected src=x><b>bold</b>`
		apply("odd", `{placement: {clusters: [{name: eu}]}, members: [{name: page, readyWhen: 'self.data.html != "`+markup+`"',
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: {html: "`+markup+`"}}}]}`)
		open(adminURL, "/stacks/team/odd")
		Eventually(text(section("Root cause"))).Should(ContainSubstring(markup))
		Eventually(text("aside pre")).Should(ContainSubstring(markup))
		Expect(evaluate[int](`document.querySelectorAll('#injected, b').length`)()).To(BeZero())
		run("kubectl delete -n team fstack/odd")
		Eventually(text(".notice")).Should(ContainSubstring("no stack odd"))
	})

	It("says when the hub is lost, recovers, and says when the program has stopped", func() {
		var link atomic.Pointer[context.Context]
		connect := func() context.CancelFunc {
			up, cut := context.WithCancel(ctx)
			link.Store(&up)
			return cut
		}
		cut := connect()
		proxy, err := fleet.Hub.StartProxy(func(w http.ResponseWriter, r *http.Request, hub http.Handler) {
			request, abort := context.WithCancel(r.Context())
			defer context.AfterFunc(*link.Load(), abort)()
			if (*link.Load()).Err() != nil {
				abort()
			}
			hub.ServeHTTP(w, r.WithContext(request))
		})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(proxy.Close)
		url, session := startDashboard("--server", proxy.URL)
		open(url, "/")
		stacks := text(".matrix tbody th a")
		Eventually(text(".live, [role=alert]")).Should(Equal("Live|"))
		Eventually(stacks).Should(ContainSubstring("shop"))

		cut()
		Eventually(text(".live, [role=alert]")).Should(HavePrefix("Not live|The hub is lost."))
		apply("meanwhile", "{}")
		Expect(stacks()).To(And(ContainSubstring("shop"), Not(ContainSubstring("meanwhile"))))
		lookAt("lost")
		DeferCleanup(connect())
		Eventually(stacks).Should(ContainSubstring("meanwhile"))
		Eventually(text(".live, [role=alert]")).Should(Equal("Live|"))

		Eventually(session.Interrupt()).Should(gexec.Exit(0))
		Eventually(text("[role=alert]")).Should(HavePrefix("fedstackctl dashboard has stopped."))
		Expect(stacks()).To(ContainSubstring("shop"))
	})

	It("is not served without the token", func() {
		url, _, _ := strings.Cut(adminURL, "?")
		open(url, "/")
		Eventually(text("body")).Should(HavePrefix("The token is missing"))
	})
})
