package syncer

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/clustertest"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
)

var errQuota = apierrors.NewBadRequest("over quota")

func TestObjectsAreAppliedInOrderAndRemovedInReverse(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("web", "1", "dependsOn: [db]"), configMap("db", "1"))
		f.expectWrites("patch db, patch web")
		app.expect(v1alpha1.StateReady, "")

		app.update(configMap("web", "2", "dependsOn: [db]"), configMap("db", "2"))
		f.expectWrites("patch db, patch web")
		kubetest.Advance(time.Hour)
		f.expectWrites("")

		app.update()
		f.expectWrites("delete web, delete db")
		if !app.lastResult().Pruned {
			f.t.Errorf("the stack is not reported as pruned: %s", app.lastResult().Message)
		}
	})
}

func TestADependencyIsKeptUntilItsDependentIsReallyGone(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("web", "1", "dependsOn: [db]"), configMap("db", "1"))
		web := f.eu.Get("ConfigMap", "shop", "web")
		web.SetFinalizers([]string{"example.com/backup"})
		encoded, _ := web.MarshalJSON()
		f.eu.Put("%s", encoded)
		synctest.Wait()
		f.eu.TakeRequests()

		app.update()
		kubetest.Advance(time.Hour)
		f.expectWrites("delete web")
		app.expect(v1alpha1.StateRemoving, "web")
		f.eu.Delete(web)
		f.expectWrites("delete db")
	})
}

func TestAnEventInTheClusterEndsAWait(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("web", "1", "dependencies: {inTargetCluster: [{apiVersion: v1, kind: Secret, name: key}]}"))
		app.expect(v1alpha1.StateWaiting, "Secret shop/key")
		f.expectWrites("")
		f.eu.Put("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}}")
		f.expectWrites("patch web")

		f.eu.Delete(f.eu.Get("ConfigMap", "shop", "web"))
		f.expectWrites("patch web")
		app.expect(v1alpha1.StateReady, "")
	})
}

func TestDependenciesAnswersForTheHub(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.newSource("eu", configMap("web", "1", "dependencies: {inKubefedCluster: [{kind: FederatedStack, name: platform}]}"))
		app.change(func() { app.hubDependency.Message = "not found" })
		app.expect(v1alpha1.StateWaiting, "stack shop/platform (not found)")
		f.expectWrites("")
		app.change(func() { app.hubDependency = decide.DependencyStatus{Met: true} })
		f.expectWrites("patch web")
	})
}

func TestNothingIsRemovedWhileTheHubIsUnknown(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("web", "1"))
		f.expectWrites("patch web")
		app.change(func() {
			app.setMembers()
			app.hubUnknown = true
		})
		f.expectWrites("")
		app.change(func() { app.hubUnknown, app.constraints.Unreadable = false, "a revision cannot be read" })
		f.expectWrites("")
		app.expect(v1alpha1.StateRemoving, "a revision cannot be read")
		app.change(func() { app.constraints.Unreadable = "" })
		f.expectWrites("delete web")
	})
}

func TestNothingIsWrittenUntilTheSinkAllowsIt(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.newSource("eu", configMap("web", "1"))
		app.change(func() { app.beforeWriteErr = errors.New("the finalizer cannot be added") })
		kubetest.Advance(time.Second)
		f.expectWrites("")

		app.mu.Lock()
		app.beforeWriteErr = nil
		app.mu.Unlock()
		kubetest.Advance(time.Minute)
		f.expectWrites("patch web")
	})
}

func TestARejectedWriteIsReportedAndRetriedWithBackoff(t *testing.T) {
	run(t, func(f *fixture) {
		failApplies(f.eu, errQuota)
		app := f.deploy("eu", configMap("web", "1"))
		f.expectWrites("patch web")
		app.expect(v1alpha1.StateFailed, "failed to create: over quota")
		kubetest.Advance(f.timers.RetryBase)
		f.expectWrites("patch web")
		kubetest.Advance(f.timers.RetryBase)
		f.expectWrites("")

		failApplies(f.eu, nil)
		kubetest.Advance(f.timers.RetryBase)
		f.expectWrites("patch web")
		app.expect(v1alpha1.StateReady, "")
	})
}

func TestACreateWithNoResponseStaysInTheInventoryAcrossConnections(t *testing.T) {
	run(t, func(f *fixture) {
		failApplies(f.eu, apierrors.NewServerTimeout(schema.GroupResource{}, "patch", 0))
		app := f.deploy("eu", configMap("web", "1"))
		f.fleet.Disconnect("eu", "timed out")
		app.update()
		f.fleet.Connect("eu", f.eu)
		kubetest.Advance(f.timers.LostWriteWindow - time.Second)
		if app.lastResult().Pruned {
			f.t.Fatal("the object counts as pruned while its create may still take effect")
		}
		kubetest.Advance(time.Second)
		if !app.lastResult().Pruned {
			f.t.Fatalf("the object still does not count as pruned: %s", app.lastResult().Message)
		}
	})
}

func TestAnUnreachableClusterIsReportedAndCatchesUp(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("web", "1"), configMap("db", "1"))
		f.fleet.Disconnect("eu", "connection refused")
		app.expect(v1alpha1.StateUnreachable, "connection refused")
		app.update(configMap("web", "2"), configMap("db", "1"))
		f.fleet.Connect("eu", f.eu)
		app.expect(v1alpha1.StateReady, "")
		if !slices.ContainsFunc(f.eu.TakeRequests(), func(request kubetest.Request) bool { return request.IsApply() && request.Name == "web" }) {
			f.t.Error("the edit has not been applied")
		}
	})
}

func TestAClusterThatHangsDelaysNoOther(t *testing.T) {
	run(t, func(f *fixture) {
		hang, release := context.WithCancel(f.t.Context())
		defer release()
		f.fleet.Add("us").Intercept(func(request kubetest.Request) error {
			if request.IsWrite() {
				<-hang.Done()
			}
			return nil
		})
		inUS := f.deploy("us", configMap("web", "1"))
		f.deploy("eu", configMap("web", "1")).expect(v1alpha1.StateReady, "")
		kubetest.Advance(2 * f.timers.ProgressInterval)
		inUS.expect(v1alpha1.StateProgressing, "web")
		release()
		inUS.expect(v1alpha1.StateReady, "")
	})
}

func TestUnregisteringLeavesTheObjectsAndReleasesAllElse(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("web", "1"))
		f.expectWrites("patch web")
		f.Unregister(app.key)
		kubetest.Advance(time.Minute)
		f.expectWrites("")
		if watches := len(f.eu.OpenWatches("configmaps")); watches > 0 || len(f.owners) > 0 || app.forgot != 1 || app.begun != app.ended {
			f.t.Errorf("%d watches and %d clusters are left; Forget was called %d times, and %d of %d syncs ended", watches, len(f.owners), app.forgot, app.ended, app.begun)
		}

		app.update(configMap("web", "2"))
		f.expectWrites("patch web")
	})
}

func TestTheSyncerStartsOnlyAsTheSoleWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timers, othersStopped := timing.Default(), make(chan struct{})
		s := New(Options{Timers: timers, Clusters: clustertest.NewFleet(t, timers), WaitUntilSoleWriter: func(context.Context) error {
			<-othersStopped
			return nil
		}})
		go func() { _ = s.Start(t.Context()) }()
		kubetest.Advance(time.Hour)
		select {
		case <-s.Started():
			t.Error("it has started while another process may write")
		default:
		}
		close(othersStopped)
		<-s.Started()
	})
}

func TestADryRunWritesNothingAndPredictsTheNextSync(t *testing.T) {
	run(t, func(f *fixture) {
		app := f.deploy("eu", configMap("old", "1"), configMap("web", "1"), configMap("same", "1"))
		f.Unregister(app.key)
		synctest.Wait()
		f.eu.TakeRequests()

		app.setMembers(configMap("new", "1"), configMap("web", "2", "dependsOn: [new]"), configMap("same", "1"))
		changes, err := DryRun(f.t.Context(), f.timers, f.fleet.State("eu").Connection, app.key, app)
		var predicted []string
		for _, change := range changes {
			predicted = append(predicted, string(change.Verb)+" "+change.ID.Name)
		}
		if want := []string{"create new", "update web", "delete old"}; err != nil || !slices.Equal(predicted, want) {
			f.t.Fatalf("got %q and %v, want %q", predicted, err, want)
		}
		f.expectWrites("")
		app.change(func() {})
		f.expectWrites("patch new, patch web, delete old")
	})
}
