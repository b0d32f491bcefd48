package browser

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The views", func() {
	It("lead from the fleet to the cause and its remedy, with one click", Label("screenshot"), func() {
		open(adminURL, "/")
		Eventually(text(".problem:first-child")).Should(MatchRegexp(`^ImagePull shop/shop › db in us .*postgres:missing.* Blocks shop/checkout in us What to do. Correct the image`))
		Eventually(text(".matrix thead .cluster, .matrix tbody tr:first-child .cell")).Should(Equal("us|ap|eu|ImagePull|Ready|Ready"))
		Expect(text(".matrix tbody tr:first-child .badge")()).To(Equal("ImagePull"))
		lookAt("fleet")

		click(".problem a", "shop/shop")
		Eventually(text(section("Root cause"))).Should(HavePrefix("ImagePull web waits for migrate waits for db"))
		Eventually(text(".node.on-path")).Should(Equal("db, StatefulSet, ImagePull|migrate, Job, Waiting|web, Deployment, Waiting"))
		Expect(evaluate[int](`document.querySelectorAll('.edge.on-path').length`)()).To(Equal(2))
		Eventually(text("aside .events")).Should(MatchRegexp(`Failed Pod db-0 .*Failed to pull image`))
		Eventually(text("aside pre")).Should(ContainSubstring("image: postgres:missing"))
		Expect(text(section("Warnings"))()).To(ContainSubstring("OverrideMatchesNoCluster"))
		Expect(text(section("Values"))()).To(And(ContainSubstring(`input domain = "us.example.com"`), ContainSubstring("output password = (sensitive)")))
		Eventually(text(section("Events on the hub"))).Should(ContainSubstring("FederatedStack shop"))
		lookAt("stack")
		if *screenshots != "" {
			do(chromedp.EmulateViewport(wide, readmeHeight))
			save("readme", chromedp.CaptureScreenshot())
		}

		click(".picker a", "eu")
		Eventually(text(".node:not(.tone-None), " + section("Root cause"))).Should(BeEmpty())
	})

	It("follow a wait into another stack", func() {
		open(adminURL, "/stacks/shop/checkout")
		Eventually(text(section("Root cause"))).Should(MatchRegexp(`^ImagePull routes waits for shop/shop › db .*postgres:missing`))
		click(".node", "shop")
		Eventually(text("h1")).Should(HavePrefix("shop"))
		Expect(text(".picker [aria-current]")()).To(Equal("us ImagePull"))
	})

	It("search and filter the fleet, and keep that in the URL", func() {
		open(adminURL, "/")
		Eventually(text(".matrix tbody th a")).Should(ContainSubstring("ingress"))
		searchFor("postgres")
		Eventually(text(".matrix tbody th a")).Should(Equal("shop|checkout"))
		do(chromedp.KeyEvent(kb.Tab + "size=large"))
		Eventually(text(".matrix thead .cluster")).Should(Equal("us"))
		do(chromedp.Reload())
		Eventually(text(".matrix .cell")).Should(Equal("ImagePull|Waiting"))
		do(chromedp.SendKeys(chromedp.CSS("select[name=state]"), "R"))
		Eventually(text(".notice")).Should(HavePrefix("No stack matches"))
		click("a", "Clear the search")
		Eventually(text(".matrix tbody th a")).Should(ContainSubstring("ingress"))
	})

	It("open a member's objects by keyboard alone, and go back", func() {
		open(adminURL, "/stacks/platform/ingress?member=gateway")
		tabTo := func(prefix string) {
			GinkgoHelper()
			Eventually(func() (string, error) {
				if err := chromedp.Do(tab, chromedp.KeyEvent(kb.Tab)); err != nil {
					return "", err
				}
				return text(":focus")()
			}).Should(HavePrefix(prefix))
			do(chromedp.KeyEvent(kb.Enter))
		}
		tabTo("Graph of its objects")
		Eventually(text(".node")).Should(ContainSubstring("gateway, ServiceAccount, Ready"))
		tabTo("gateway, ConfigMap")
		Eventually(text("aside pre")).Should(ContainSubstring("domain: ap.example.com"))
		Expect(text(":focus")()).To(HavePrefix("gateway, ConfigMap"), "the focus stays")
		lookAt("objects")
		Expect(evaluate[bool]("history.go(-2), true")()).To(BeTrue())
		Eventually(text(".node")).Should(Equal("tls, Secret, Ready|gateway, 4 objects, Ready"))
	})

	It("show the clusters, one cluster, and the graph between stacks", func() {
		open(adminURL, "/clusters")
		Eventually(text("tbody tr:first-child")).Should(MatchRegexp(`^us Ready v1\.\S+ 1 failing .*env=prod size=large$`))
		lookAt("clusters")
		click("tbody a", "us")
		Eventually(text(section("Stacks") + " tbody tr:first-child")).Should(MatchRegexp(`^shop shop ImagePull 1 .*postgres:missing`))
		Expect(text(".facts")()).To(ContainSubstring("size=large"))
		lookAt("cluster")

		click("header a", "Dependencies")
		Eventually(text(".node.stack")).Should(MatchRegexp(`ingress, stack in platform, Ready.*\|shop, .*\|checkout, `))
		Expect(evaluate[int](`document.querySelectorAll('.edge').length`)()).To(Equal(2))
		lookAt("dependencies")
	})

	It("follow the system's color scheme, unless told otherwise", func() {
		const light, dark = "rgb(244, 245, 249)", "rgb(14, 17, 24)"
		background := evaluate[string]("getComputedStyle(document.body).backgroundColor")
		open(adminURL, "/stacks/shop/shop")
		Eventually(background).Should(Equal(light))
		preferColorScheme("dark")
		Eventually(background).Should(Equal(dark))
		Eventually(text("aside pre")).ShouldNot(BeEmpty())
		lookAt("stack-dark")
		click("header a", "Fleet")
		Eventually(text("h1")).Should(Equal("Fleet"))
		lookAt("fleet-dark")
		click("header button", "Light theme")
		Eventually(background).Should(Equal(light))
		Expect(evaluate[bool]("localStorage.clear(), true")()).To(BeTrue())
	})

	It("say when there is no such stack, cluster or page", func() {
		for view, want := range map[string]string{"/stacks/shop/gone": "no stack gone in namespace shop", "/clusters/gone": "no cluster gone", "/gone": "no such page"} {
			open(adminURL, view)
			Eventually(text(".notice")).Should(And(ContainSubstring(want), HaveSuffix("Go to the fleet")))
		}
	})
})
