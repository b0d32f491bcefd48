package browser

import (
	"context"
	"fmt"
	"net"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/dashboard"
	"fedstack.io/fedstack/internal/view/live"
	"fedstack.io/fedstack/internal/view/mirror"
	"fedstack.io/fedstack/internal/view/query"
	"fedstack.io/fedstack/internal/view/viewtest"
)

// manyObjects gives the member db of any stack 2,000 objects: a Namespace, and ConfigMaps in it.
type manyObjects struct{ dashboard.Queries }

func (manyObjects) Objects(context.Context, client.ObjectKey, string, string) ([]query.Object, error) {
	objects := []query.Object{{ID: "Namespace data", Kind: "Namespace", Name: "data", Member: "db", State: v1alpha1.StateReady}}
	for i := range 1999 {
		name := fmt.Sprint("shard-", i)
		objects = append(objects, query.Object{ID: "ConfigMap data/" + name, Kind: "ConfigMap", Name: name, Member: "db", State: v1alpha1.StateReady, After: []string{objects[0].ID}})
	}
	objects[1234].State = v1alpha1.StateFailed
	return objects, nil
}

// Creating 25,000 bindings would take minutes, so the hub is scripted here.
var _ = It("A fleet of 500 clusters by 50 stacks, and graphs of 2,000 nodes, are folded into small pages", func() {
	hub := &viewtest.Hub{}
	hub.Set(nil, viewtest.LargeFleet()...)
	hubEvents, err := live.NewCluster("hub", fleet.Hub.Config, patience)
	Expect(err).NotTo(HaveOccurred())
	server := dashboard.NewServer(dashboard.Options{
		Hub: hub, HubEvents: hubEvents, Scope: mirror.Options{SystemNamespace: v1alpha1.DefaultSystemNamespace}, Queries: manyObjects{}, Clock: clock.RealClock{},
	})
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	serving, stop := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- server.Serve(serving, listener) }()
	DeferCleanup(func() error {
		stop()
		return <-served
	})
	lookAtSmall := func(name string) {
		GinkgoHelper()
		lookAt(name)
		Expect(evaluate[int]("document.querySelectorAll('*').length")()).To(BeNumerically("<", 4000))
	}

	open(server.URL(listener), "/")
	Eventually(text(section("Stacks by cluster") + " .controls")).Should(HavePrefix("500 clusters, with those in the same state folded"))
	Expect(text(".problem:first-child h3")()).To(Equal("ImagePull shop/app-07 › web in c003, c013, c023 and 47 more"))
	lookAtSmall("large-fleet")
	click("main a", "Unfold")
	Eventually(text(section("Stacks by cluster") + " .controls")).Should(ContainSubstring("Page 1 of 42"))
	click("main a", "Next")
	Eventually(text(section("Stacks by cluster") + " .controls")).Should(ContainSubstring("Page 2 of 42"))

	open(server.URL(listener), "/stacks/shop/deep")
	Eventually(text(".node[aria-current]")).Should(Equal("m700, Failed"))
	lookAtSmall("large-stack")
	click(".node.fold", "400 members, m0")
	click("aside .nodes a", "m42")
	Eventually(text(".node[aria-current]")).Should(Equal("m42, Ready"))

	open(server.URL(listener), "/stacks/shop/app-00?cluster=c000&member=db&view=objects")
	Eventually(text(".node")).Should(MatchRegexp(`^data, Namespace, Ready\|1998 objects, .*\|shard-1233, ConfigMap, Failed$`))
	searchFor("shard-1998")
	Eventually(text(section("Folded or found") + " li")).Should(Equal("shard-1998 ConfigMap Ready"))
	lookAtSmall("large-member")
})
