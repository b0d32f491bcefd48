package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

// These are sizes of the window.
const wide, narrow, height, readmeHeight = 1440, 390, 900, 820

var chromium context.Context

func startChromium() {
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	Expect(err).NotTo(HaveOccurred(), "install Chromium, or set CHROMIUM to the path of Chrome")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(ctx, options...)
	DeferCleanup(stopAllocator)
	browser, stop := chromedp.NewContext(allocator)
	DeferCleanup(stop)
	chromium = browser
	Expect(chromedp.Do(chromium)).To(Succeed())
}

// tab is the page that the current spec has open.
var tab context.Context

// open shows a view in a new tab. The spec fails if a script throws there, or if the browser refuses something.
func open(url, view string) {
	GinkgoHelper()
	opened, closeTab := chromedp.NewContext(chromium)
	tab = opened
	console, problems := chromedp.Console(tab), gbytes.NewBuffer()
	go func() {
		for message, err := range console {
			// Closing the tab ends the messages with an error, and the specs provoke some requests to fail.
			if err == nil && message.Text != "" && !strings.HasPrefix(message.Text, "Failed to load resource") {
				fmt.Fprintln(problems, message.Text)
			}
		}
	}()
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			screenshot("failure")
		}
		closeTab()
		Expect(string(problems.Contents())).To(BeEmpty())
	})
	do(chromedp.EmulateViewport(wide, height), chromedp.Navigate(url+"#"+view))
}

func do(steps ...chromedp.Action[chromedp.Void]) {
	GinkgoHelper()
	limited, cancel := context.WithTimeout(tab, patience)
	defer cancel()
	Expect(chromedp.Do(limited, steps...)).To(Succeed())
}

// evaluate polls the value of a script.
func evaluate[T string | int | bool](format string, selector ...any) func() (T, error) {
	return func() (T, error) { return chromedp.Run(tab, chromedp.Evaluate[T](fmt.Sprintf(format, selector...))) }
}

// text polls the text of the elements that match, joined by |, with each run of white space as one space.
func text(selector string) func() (string, error) {
	return evaluate[string](`[...document.querySelectorAll(%q)].map(e => (e.innerText ?? e.ariaLabel).replace(/\s+/g, ' ').trim()).join('|')`, selector)
}

// section selects the card that has a title.
func section(title string) string { return fmt.Sprintf("section[aria-label=%q]", title) }

// click uses the mouse on the first element that matches and whose text or label starts with a prefix.
func click(selector, prefix string) {
	GinkgoHelper()
	find := fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => (e.ariaLabel ?? e.innerText).startsWith(%q))`, selector, prefix)
	Eventually(evaluate[bool]("!!%s", find)).Should(BeTrue(), "%s with %q", selector, prefix)
	do(chromedp.Click(chromedp.JSPath(find)))
}

// act presses a button, and confirms the dialog after checking what it says.
func act(button, says string) {
	GinkgoHelper()
	click("main button", button)
	Eventually(text("dialog[open]")).Should(ContainSubstring(says))
	click("dialog button", "Confirm")
	Eventually(text("dialog[open]")).Should(BeEmpty())
}

// searchFor presses the key for the search field, and types. KeyEvent would type that key even if the page handles it.
func searchFor(words string) {
	GinkgoHelper()
	slash := input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}
	Expect(chromedp.Call(tab, input.DispatchKeyEvent, slash)).Error().NotTo(HaveOccurred())
	do(chromedp.KeyEvent(words))
}

func preferColorScheme(scheme string) {
	GinkgoHelper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	Expect(chromedp.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})).Error().NotTo(HaveOccurred())
}

func screenshot(name string) {
	GinkgoHelper()
	if *screenshots != "" {
		save(name, chromedp.FullScreenshot(100))
	}
}

func save(name string, capture chromedp.Action[[]byte]) {
	GinkgoHelper()
	picture, err := chromedp.Run(tab, capture)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)).To(Succeed())
}

// lookAt checks that the view fits a wide and a narrow window, and that everything to press has a name.
func lookAt(name string) {
	GinkgoHelper()
	Eventually(text("main")).ShouldNot(ContainSubstring("Loading"))
	Expect(evaluate[int](`[...document.querySelectorAll('a, button, input, select')].filter(e => !(e.ariaLabel || e.textContent || e.labels?.length)).length`)()).To(BeZero())
	for _, width := range []int{narrow, wide} {
		do(chromedp.EmulateViewport(int64(width), height))
		Eventually(evaluate[int]("document.documentElement.scrollWidth")).Should(BeNumerically("<=", width))
		screenshot(name + map[int]string{narrow: "-narrow"}[width])
	}
}
