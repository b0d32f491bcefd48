package integration

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/internal/view/stackstatus"
)

var _ = Describe("A change cause", func() {
	It("stays with the revision that create made with it", func() {
		deployValue := func(value, flags string) string {
			GinkgoHelper()
			return runWithInput(manifests(configMap("x", value)), "fedstackctl create app -f - --clusters a --wait -n "+ns+" "+flags)
		}
		Expect(deployValue("1", "--change-cause first")).To(And(ContainSubstring("created"), HaveSuffix("is ready in 1/1 clusters at revision 1")))
		Expect(deployValue("1", "--change-cause unused")).To(ContainSubstring("unchanged"))
		deployValue("2", "")
		deployValue("3", "--change-cause third")
		Expect(quietCtl("rollout history app")).To(haveLines(`REVISION .* CLUSTERS +CHANGE-CAUSE`, `1 .* first`, `2 .* - +-`, `3 .* a +third`))

		By("giving earlier content the cause of its return")
		deployValue("1", "")
		Expect(quietCtl("rollout history app")).To(haveLines(`REVISION .*`, `2 .* -`, `3 .* third`, `4 .* a +-`))

		var report stackstatus.Report
		Expect(json.Unmarshal([]byte(quietCtl("wait app -o json")), &report)).To(Succeed())
		Expect(report).To(And(HaveField("Ready", true), HaveField("Revision", BeEquivalentTo(4))))
	})
})
