package binding

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/hub/hubclient"
	"fedstack.io/fedstack/internal/kube/kubetest"
)

// manyStacks is enough for syncs to share their scans of the cluster.
const manyStacks = 30

func (f *fixture) deployChain() (chain []*v1alpha1.FederatedStack) {
	for i := range manyStacks {
		var dependencies string
		if i > 0 {
			dependencies = fmt.Sprintf("dependencies: {inKubefedCluster: [{kind: FederatedStack, name: link-%d}]}", i-1)
		}
		chain = append(chain, f.deploy(fmt.Sprint("link-", i), configMap(fmt.Sprint("link-", i), "1", dependencies)))
	}
	return chain
}

func (f *fixture) deleteBinding(stack string) {
	f.t.Helper()
	f.must(hubclient.RemoveFinalizerAndDelete(f.t.Context(), f.client, f.binding(stack)))
	synctest.Wait()
}

func TestAChainIsRemovedInOrderAndEachStepSyncsOnlyItsNeighbours(t *testing.T) {
	run(t, func(f *fixture) {
		chain := f.deployChain()
		last := chain[manyStacks-1]
		for _, stack := range chain[:manyStacks-1] {
			f.assign(stack, nil)
		}
		kubetest.Advance(time.Minute)
		f.expectValue("link-0", "1")

		f.eu.TakeRequests()
		f.assign(last, nil)
		kubetest.Advance(time.Minute)
		for i, request := range f.eu.TakeRequests().Matching("delete", "configmaps") {
			if want := chain[manyStacks-1-i].Name; request.Name != want {
				f.t.Fatalf("deleted %s before %s", request.Name, want)
			}
		}
		f.expectValue("link-0", "")

		f.hub.TakeRequests()
		f.deleteBinding(last.Name)
		kubetest.Advance(time.Minute)
		// Each sync reads its cluster's record once.
		if syncs := len(f.hub.TakeRequests().Matching("get", "kubefedclusters")); syncs == 0 || syncs > 3 {
			f.t.Errorf("the deletion of an emptied binding caused %d syncs", syncs)
		}
	})
}

func TestABindingThatIsBeingReplacedHoldsARemovalWhileScansAreShared(t *testing.T) {
	run(t, func(f *fixture) {
		// With this many that wait to prune, the news of a deleted binding is delayed too.
		for _, stack := range f.deployChain()[:manyStacks-1] {
			f.assign(stack, nil)
		}
		platform := f.deploy("platform", configMap("issuer", "1"))
		f.deploy("app", configMap("web", "1", onPlatform))
		f.assign(platform, nil)
		kubetest.Advance(time.Minute)

		// An event in the cluster has platform synced. Its first sync makes a scan, and the second could share it.
		touchIssuer := func(value string) {
			f.eu.Patch(f.eu.Get("ConfigMap", "shop", "issuer"), "{metadata: {labels: {touched: '%s'}}}", value)
			synctest.Wait()
		}
		touchIssuer("1")
		f.saved.Store(f.binding("app"))
		f.deleteBinding("app")
		touchIssuer("2")
		f.expectValue("issuer", "1")
		kubetest.Advance(time.Minute)
		f.expectValue("issuer", "1")
	})
}

func TestABindingThatIsRemovedByForceHoldsNothing(t *testing.T) {
	run(t, func(f *fixture) {
		chain := f.deployChain()
		f.assign(chain[manyStacks-2], nil)
		kubetest.Advance(time.Minute)
		f.expectValue(chain[manyStacks-2].Name, "1")
		f.deleteBinding(chain[manyStacks-1].Name)
		kubetest.Advance(time.Second)
		f.expectValue(chain[manyStacks-2].Name, "")
	})
}
