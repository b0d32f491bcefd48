package source

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/chart/fetch"
	"fedstack.io/fedstack/internal/hub/revisionstore"
	"fedstack.io/fedstack/internal/hub/tenancy"
)

const (
	// fromRegistry takes the version and further fields.
	fromRegistry = `{name: web, chart: {url: "oci://registry/web", version: %q, %s}}`
	withValues   = "valuesFrom: [{kind: ConfigMap, name: values}]"
	gitChart     = "{name: web, chart: {sourceRef: {kind: GitRepository, name: git}, %s}}"
	gitArtifact  = "{name: app, artifact: {sourceRef: {kind: GitRepository, name: git}, %s}}"
	// nextLookup is long enough for one lookup at the default interval, and too short for two.
	nextLookup = 11 * time.Minute
)

var errDown = &fetch.UnavailableError{Message: "the registry is down", RetryAfter: time.Second}

// install starts with the range 1.x at version 1.1.0.
func (w *world) install(fields string) {
	w.t.Helper()
	w.publish(map[string]string{"1.x": "1.1.0", "2.x": "2.0.0"})
	w.apply(fromRegistry, "1.x", fields)
	w.expectState("ready")
	w.ran = nil
	w.expectCalls(1, 2)
}

func TestARangeIsLookedUpEachInterval(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		w.wait(nextLookup)
		w.expectCalls(1, 0)
		w.publish(map[string]string{"1.x": "1.2.0"})
		w.wait(8 * time.Minute)
		w.expectRevisions()
		w.wait(3 * time.Minute)
		w.expectRevisions("1.2.0")

		w.publish(map[string]string{"1.x": "1.2.0 pushed-again"})
		w.apply(fromRegistry, "1.x", "interval: 1ms")
		w.wait(6 * time.Second)
		w.expectRevisions("1.2.0 pushed-again")
		w.peers.takeCalls()
		w.wait(time.Minute)
		if calls := w.peers.takeCalls(); calls[0] < 10 || calls[0] > 12 {
			t.Errorf("a minute at the shortest interval made %d lookups", calls[0])
		}
	})
}

func TestAFirstFetchSaysWhyItWaitsAndBacksOff(t *testing.T) {
	inWorld(t, func(w *world) {
		w.slowDown("registry", time.Second)
		w.apply(fromRegistry, "1.x", "")
		w.expectState("waiting: web waits for oci://registry/web (it is being loaded)")
		w.wait(10 * time.Minute)
		w.expectState("waiting: web waits for oci://registry/web (no version matches)")
		if calls := w.peers.takeCalls(); calls[0] < 10 || calls[0] > 16 {
			t.Errorf("ten minutes of failures made %d lookups", calls[0])
		}

		w.failFetches(&fetch.UnavailableError{Message: "429", RetryAfter: time.Hour})
		w.wait(30 * time.Minute)
		if calls := w.peers.takeCalls(); calls[0] > 1 {
			t.Errorf("it made %d lookups in a pause that the server asked for", calls[0])
		}
		w.failFetches(nil)
		w.publish(map[string]string{"1.x": "1.0.0"})
		w.wait(32 * time.Minute)
		w.expectRevisions("1.0.0")
	})
}

func TestARestartNeedsNothingButTheRevision(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish(map[string]string{"1.x": "1.1.0"})
		w.putValues("big: 21600000")
		w.commit("a b")
		w.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: stored}, data: {1: '3.', 2: '0.0'}}")
		w.apply(fromRegistry+", "+gitArtifact+", {name: stored, chart: {releaseName: other, archive: {kind: ConfigMap, names: [stored]}}}",
			"1.x", withValues+", interval: 24h", "")
		w.expectRevisions("1.1.0big:21600000 3.0.0 a b")

		if state := stateOf(w.restart()); state != "ready" {
			t.Errorf("the first result is %q", state)
		}
		w.wait(9 * time.Minute)
		w.expectCalls(0, 0)
		w.wait(2 * time.Minute)
		w.expectCalls(1, 0)
		w.expectRevisions()
	})
}

func TestAnOutageStopsNoEdit(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		w.apply(fromRegistry, "2.x", "")
		w.expectRevisions("2.0.0")
		w.failFetches(errDown)
		w.wait(nextLookup)
		const warning = "warning: SourceUnavailable web: stays on web 2.0.0: the registry is down"
		w.expectState(warning)

		w.slowDown("registry", 2*time.Minute)
		if state := stateOf(w.restart()); state != warning {
			t.Errorf("a restart changed the state to %q", state)
		}
		w.apply(strings.Replace(fromRegistry, "name: web", "name: renamed", 1), "2.x", "values: {a: b}")
		w.expectRevisions("2.0.0a:b")

		w.peers.takeCalls()
		w.apply(fromRegistry, "1.x", "")
		w.wait(4 * time.Second)
		w.expectRevisions("1.1.0")
		w.expectCalls(1, 0)

		w.failFetches(nil)
		w.wait(nextLookup)
		w.expectState("ready")
		w.expectRevisions()
	})
}

func TestAnEarlierRangeGoesStraightToItsHighestVersion(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		w.apply(fromRegistry, "2.x", "")
		w.publish(map[string]string{"1.x": "1.2.0"})
		w.apply(fromRegistry, "1.x", "")
		w.expectRevisions("2.0.0", "1.2.0")
	})
}

func TestARangeDoesNotGoBackByItself(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		w.publish(map[string]string{"1.x": "1.0.0", "1.0.0": "1.0.0"})
		w.wait(nextLookup)
		w.expectState("warning: VersionWithdrawn web: stays on web 1.1.0", "1.0.0")
		w.restart()
		w.expectState("warning: VersionWithdrawn")
		w.expectRevisions()

		// Once the stack has been moved down, the range does not take it up to the withdrawn version again.
		w.apply(fromRegistry, "1.0.0", "")
		w.apply(fromRegistry, "1.x", "")
		w.expectRevisions("1.0.0", "1.0.0")
		w.expectState("ready")
	})
}

func TestATagMayMoveToAnyVersion(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish(map[string]string{"": "1.1.0"})
		w.apply(`{name: web, chart: {url: "oci://registry:5000/web:stable"}}`)
		w.publish(map[string]string{"": "1.0.0"})
		w.wait(nextLookup)
		w.expectRevisions("1.1.0", "1.0.0")
	})
}

func TestABadVersionStallsUntilItIsGone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		w.publish(map[string]string{"1.x": "bad"})
		w.wait(nextLookup)
		w.expectState("stalled: member web: oci://registry/web: Chart.yaml: cannot read bad")

		w.stack.Status.ObservedGeneration = w.stack.Generation
		w.stack.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonInvalidSpec}}
		if first := w.restart(); !errors.Is(first.Err, errInProgress) {
			t.Errorf("after a restart, the state was %q before any lookup", stateOf(first))
		}
		w.expectState("stalled")
		w.publish(map[string]string{"1.x": "1.1.0"})
		w.wait(nextLookup)
		w.expectState("ready")
		w.expectRevisions()
	})
}

func TestRevisionsThatAreRestoredLateSupplyThePin(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		history := w.revisions.history
		w.revisions.history = revisionstore.History{}
		w.failFetches(errDown)
		w.restart()
		w.expectState("waiting")

		w.revisions.history, w.revisions.err = history, errors.New("timeout")
		if _, err := w.resolver.Resolve(w.t.Context(), Find(w.stack, w.hub), w.env); err == nil {
			t.Error("a revision that cannot be read was taken for one with no pin")
		}
		w.revisions.err = nil
		w.changed()
		w.expectState("warning: SourceUnavailable")
		w.expectRevisions()
	})
}

func TestAChartAndItsValuesChangeTogether(t *testing.T) {
	for name, test := range map[string]struct {
		fromGit bool
		change  func(*world)
	}{
		"values first": {change: func(w *world) {
			w.putValues("v: 2")
			w.wait(2 * time.Second)
			w.expectState("waiting: web waits for its valuesFrom and the stack to settle")
			w.apply(fromRegistry, "2.x", withValues)
		}},
		"the stack first": {change: func(w *world) {
			w.apply(fromRegistry, "2.x", withValues)
			w.wait(2 * time.Second)
			w.putValues("v: 2")
		}},
		"a slow registry": {change: func(w *world) {
			w.slowDown("registry", time.Minute)
			w.putValues("v: 2")
			w.apply(fromRegistry, "2.x", withValues)
		}},
		"a commit first": {fromGit: true, change: func(w *world) {
			w.commit("2.0.0")
			w.wait(2 * time.Second)
			w.putValues("v: 2")
		}},
		"a slow artifact": {fromGit: true, change: func(w *world) {
			w.slowDown("flux", time.Minute)
			w.commit("2.0.0")
			w.putValues("v: 2")
		}},
		"an artifact that fails at first": {fromGit: true, change: func(w *world) {
			w.failFetches(errDown)
			w.putValues("v: 2")
			w.commit("2.0.0")
			w.wait(10 * time.Second)
			w.failFetches(nil)
		}},
		"a source that Flux has yet to act on": {fromGit: true, change: func(w *world) {
			w.putValues("v: 2")
			w.putFlux("1.1.0", "observedGeneration: 1")
			w.wait(20 * time.Second)
			w.commit("2.0.0")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.putValues("v: 1")
				if test.fromGit {
					w.commit("1.1.0")
					w.apply(gitChart, withValues)
					w.expectRevisions("1.1.0v:1")
				} else {
					w.install(withValues)
				}
				w.wait(time.Minute)
				test.change(w)
				w.wait(2 * time.Minute)
				w.expectRevisions("2.0.0v:2")
			})
		})
	}
}

func TestOnlyANewRevisionWaitsToSettleAndNotForEver(t *testing.T) {
	inWorld(t, func(w *world) {
		w.putValues("v: 0")
		w.install(withValues)
		w.putValues("{v: 0} # the same")
		w.expectState("ready")
		w.wait(time.Minute)
		for i := range 20 {
			w.putValues(fmt.Sprint("v: ", i+1))
			w.wait(1900 * time.Millisecond)
		}
		w.wait(time.Minute)
		w.expectRevisions("1.1.0v:16", "1.1.0v:20")
	})
}

func TestValuesFrom(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish(map[string]string{"1.x": "1.1.0"})
		w.apply(fromRegistry, "1.x", "values: {c: 3}, valuesFrom: [{kind: ConfigMap, name: values}, {kind: Secret, name: db, key: mine}]")
		w.expectState("waiting: web waits for ConfigMap values on the hub (not found)")
		w.putValues("\ufeffa: 1\r\nb: 1\r\nc: 1\r\n")
		putSecret := func(key, content string) {
			w.put("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {%s: %q}}", key, content)
			w.wait(time.Minute)
			if state := stateOf(w.found); strings.Contains(state, "hunter2") {
				t.Errorf("the state quotes the Secret: %s", state)
			}
		}
		putSecret("values.yaml", "b: 2")
		w.expectState("waiting: web waits for Secret db on the hub (it has no key mine)")
		putSecret("mine", "b: *hunter2")
		w.expectState("stalled: member web: valuesFrom Secret db, key mine: is not valid YAML")
		putSecret("mine", `{"b": 2}`)
		putSecret("mine", "")
		w.expectRevisions("1.1.0a:1,b:2,c:3", "1.1.0a:1,b:1,c:3")

		putSecret("mine", "fail: hunter2")
		w.expectState("ready")
		revision, _ := w.found.Compile()
		if failure := revision.ChartOutlines()["web"].Error; failure == "" || strings.Contains(failure, "hunter2") {
			t.Errorf("the outline's error is %q", failure)
		}
	})
}

func TestAFailureOfTheRendererIsRetriedAndNotStored(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		w.peers.change(func() { w.peers.renderErr = errors.New("fedstack-renderer is not installed") })
		for _, version := range []string{"2.x", "1.x"} {
			w.apply(fromRegistry, version, "values: {a: b}")
			w.wait(time.Hour)
			w.expectState("waiting: web waits for the renderer (fedstack-renderer is not installed)")
		}
		w.peers.change(func() { w.peers.renderErr = nil })
		w.wait(time.Minute)
		w.expectRevisions("1.1.0a:b")
		if revision, _ := w.found.Compile(); len(revision.ChartOutlines()["web"].Objects) != 1 {
			t.Errorf("the outlines are %+v", revision.ChartOutlines())
		}
	})
}

func TestOnlyDividedReplicasWaitForASlowOutline(t *testing.T) {
	inWorld(t, func(w *world) {
		w.install("")
		const member = `{name: web, chart: {url: "oci://registry/web", version: 1.x, values: {speed: slow}}, %s}`
		for _, step := range []struct{ fields, failure string }{{"", "took too long"}, {"replicas: {total: 3}", ""}} {
			w.apply(member, step.fields)
			w.expectState("ready")
			if revision, _ := w.found.Compile(); revision.ChartOutlines()["web"].Error != step.failure {
				t.Errorf("with %q, the outlines are %+v", step.fields, revision.ChartOutlines())
			}
		}
	})
}

func TestAnArchive(t *testing.T) {
	inWorld(t, func(w *world) {
		const member = "{name: web, chart: {archive: {kind: Secret, names: [b, a], digest: %q}}}"
		put := func(name, piece string) {
			w.put("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {chart.tgz: %q}}", name, piece)
		}
		put("b", "1.")
		w.apply(member, "")
		w.expectState("waiting: web waits for Secret a on the hub (not found)")
		put("a", "0.0")
		put("a", "1.0")
		w.expectRevisions("1.0.0", "1.1.0")
		w.peers.takeCalls()
		put("a", "1.0")
		w.expectCalls(0, 0)

		digest := Digest([]*unstructured.Unstructured{w.hub.objects["b"], w.hub.objects["a"]})
		put("b", "bad hunter2 ")
		w.expectState("stalled: member web: Secret b, a: Chart.yaml: cannot be read")
		w.apply(member, digest)
		w.expectState("waiting: web waits for Secret b, a on the hub (the content has another digest")
		put("b", "1.")
		w.expectRevisions("1.1.0")

		w.apply(member, "")
		put("a", "")
		put("b", "panic")
		w.expectState("waiting", errPanicked.Error())
	})
}

func TestAFluxSource(t *testing.T) {
	inWorld(t, func(w *world) {
		const failed = "conditions: [{type: Ready, status: 'False', reason: GitOperationFailed, message: its answer}]"
		w.apply(gitArtifact, "")
		w.expectState("waiting: app waits for GitRepository git on the hub (not found)")
		w.put("{apiVersion: v1, kind: GitRepository, metadata: {name: git}, status: {%s}}", failed)
		w.expectState("waiting: app waits for GitRepository git on the hub (it is not ready: GitOperationFailed)")
		w.commit("")
		w.expectState("waiting", "has no digest")
		w.commit("a")
		w.commit("a#elsewhere in the repository")
		w.commit("a b")
		w.expectRevisions("a", "a b")

		w.putFlux("a b", failed)
		w.expectState("warning: SourceUnavailable app: stays on main@a b: GitRepository git: it is not ready")
		w.remove("git")
		w.restart()
		w.expectState("warning: SourceUnavailable", "not found")
		w.failFetches(errDown)
		w.commit("c")
		w.expectState("warning: SourceUnavailable", "down")
		w.apply(gitArtifact+", {name: x, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}}}", "")
		w.failFetches(nil)
		w.wait(time.Minute)
		w.expectRevisions("a b x", "c x")

		w.commit("bad")
		w.expectState("stalled: member app: GitRepository git: Chart.yaml")
		w.slowDown("flux", time.Second)
		w.commit("d")
		w.expectState("waiting")
		w.wait(2 * time.Second)
		w.expectRevisions("d x")
	})
}

func TestAnArtifactThatLosesAllItsObjects(t *testing.T) {
	inWorld(t, func(w *world) {
		w.commit("#empty")
		w.apply(gitArtifact, "")
		w.commit("a")
		w.commit("#empty")
		w.expectRevisions("", "a", "a (emptied)")
		w.restart()
		w.commit("#still empty")
		w.expectRevisions()
		w.apply(strings.Replace(gitArtifact, "app", "renamed", 1), "")
		w.apply(gitArtifact, "")
		w.apply(gitArtifact, "path: elsewhere")
		w.expectRevisions("a (emptied)", "a (emptied)", "a (emptied)")

		found, err := w.loader.Load(t.Context(), w.stack, w.hub, w.env)
		if state := stateOf(found); err != nil || !strings.Contains(state, "allowEmpty") {
			t.Errorf("a command got %q and %v, want the advice to set allowEmpty", state, err)
		}
		w.apply(gitArtifact+", {name: x, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}}", "path: elsewhere")
		w.expectState("stalled: member app", "allowEmpty")

		w.apply(gitArtifact, "path: elsewhere")
		w.commit("b")
		w.commit("#empty")
		w.failFetches(errDown)
		w.restart()
		w.apply(gitArtifact, "path: elsewhere, allowEmpty: true")
		w.expectRevisions("b", "b (emptied)", "")
	})
}

func TestATenantFetchesOnlyFromAllowedSources(t *testing.T) {
	inWorld(t, func(w *world) {
		allow := func(annotation, flag string) {
			w.env.Tenant, w.env.AllowedSources = tenancy.Tenant{AllowedSources: annotation}, flag
			w.changed()
		}
		w.publish(map[string]string{"1.x": "1.1.0"})
		allow("oci://registry/we, registry/web", "")
		w.apply(fromRegistry, "1.x", "")
		w.wait(time.Hour)
		w.expectState("stalled: member web", v1alpha1.AllowedSourcesAnnotation, "namespace shop", "an entry is ignored")
		w.expectCalls(0, 0)

		allow("oci://registry/web", "")
		w.expectRevisions("1.1.0")
		if w.peers.lastRequest.Policy.Check("oci://elsewhere/web") == nil {
			t.Error("the fetch may go anywhere")
		}
		allow("", "")
		w.expectState("stalled", v1alpha1.AllowedSourcesAnnotation)
		allow("", "oci://registry")
		w.expectState("ready")

		w.failFetches(&fetch.RefusedError{URL: "oci://registry/web", LeadsTo: "http://private"})
		w.wait(nextLookup)
		w.expectState("warning: SourceUnavailable", "http://private")
		w.apply(fromRegistry, "2.x", "")
		w.expectState("stalled", "http://private", v1alpha1.AllowedSourcesAnnotation)
	})
}

func TestATenantGetsNoFluxArtifactOfAnotherNamespace(t *testing.T) {
	for path, allowed := range map[string]bool{
		"/gitrepository/shop/git/a.tar.gz":                true,
		"/a.tar.gz":                                       true,
		"/a%2Fb/../gitrepository/bank/git/a.tar.gz":       false,
		"/gitrepository/bank/git/a.tar.gz":                false,
		"//helmchart/shop/../bank/git/a.tgz":              false,
		"/gitrepository/shop%2F..%2Fbank/git/latest.tgz":  false,
		"/ocirepository/bank/git/a.tar.gz?/shop/git/a.gz": false,
	} {
		inWorld(t, func(w *world) {
			w.env.Tenant = tenancy.Tenant{}
			w.put(`{apiVersion: v1, kind: GitRepository, metadata: {name: git}, status: {artifact: {url: " http://flux%s", digest: a}}}`, path)
			w.apply(gitArtifact, "")
			if fetched := w.peers.takeCalls()[0] > 0; fetched != allowed || errors.Is(w.found.Err, errForeignArtifact) == allowed {
				t.Errorf("%s: fetched is %t, and the state is %q", path, fetched, stateOf(w.found))
			}
		})
	}
}

func TestCredentials(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish(map[string]string{"1.x": "1.1.0"})
		w.apply(fromRegistry, "1.x", "secretRef: {name: pull}")
		w.expectState("waiting: web waits for Secret pull on the hub (not found)")
		w.put("{apiVersion: v1, kind: Secret, metadata: {name: pull}, stringData: {.dockerconfigjson: hunter2}}")
		w.expectState("stalled: member web: secretRef pull: .dockerconfigjson is not a Docker config in JSON")
		w.expectCalls(0, 0)
		w.put("{apiVersion: v1, kind: Secret, metadata: {name: pull}, stringData: {username: u, password: hunter2}}")
		w.expectRevisions("1.1.0")
		if sent := fmt.Sprint(w.peers.lastRequest.Credentials); !strings.Contains(sent, "hunter2") {
			t.Errorf("the request has the credentials %s", sent)
		}
		w.remove("pull")
		w.expectState("warning: SourceUnavailable web: stays on web 1.1.0: Secret pull: not found")
		w.apply(fromRegistry, "1.x", "")
		w.expectState("ready")
		w.expectRevisions()
	})
}

func TestAServerThatHangsDelaysNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish(map[string]string{"": "1.0.0"})
		w.slowDown("dead", time.Hour)
		var members []string
		for i := range 2 * maxFetches {
			members = append(members, fmt.Sprintf(`{name: m%d, chart: {url: "oci://dead/m%[1]d", releaseName: m%[1]d}}`, i))
		}
		w.apply("%s", strings.Join(members, ", "))
		w.expectCalls(maxFetchesPerHost, 0)

		hanging := w.resolver
		w.newResolver()
		w.apply(`{name: web, chart: {url: "oci://registry/web"}}`)
		w.expectRevisions("1.0.0")
		hanging.Close()
		w.wait(0)
		if len(w.loader.slots.byHost) > 0 {
			t.Errorf("fetches go on after Close: %v", w.loader.slots.byHost)
		}
	})
}

func TestLoadWaitsForOneAttemptAtEachPackage(t *testing.T) {
	inWorld(t, func(w *world) {
		load := func(ctx context.Context) {
			var err error
			if w.found, err = w.loader.Load(ctx, w.stack, w.hub, w.env); err != nil {
				w.t.Fatal(err)
			}
		}
		w.putValues("v: 1")
		w.install(withValues)
		w.resolver.Close()
		w.failFetches(errDown)
		load(w.t.Context())
		w.expectState("ready")
		w.expectCalls(0, 0)

		w.stack.Spec.Members[0].Chart.Version = "2.x"
		load(w.t.Context())
		w.expectState("waiting", "down")
		w.expectCalls(1, 0)

		w.failFetches(nil)
		w.slowDown("registry", time.Minute)
		w.stack.Spec.Members = append(w.stack.Spec.Members, v1alpha1.Member{Name: "missing", Bundle: &v1alpha1.Bundle{Kind: "Secret", Names: []string{"x"}}})
		load(w.t.Context())
		if revision, err := w.found.Compile(); err != nil || describeRevision(w.t, revision) != "2.0.0v:1" || len(w.found.Pending) != 1 {
			t.Errorf("got %v, with %v pending", err, w.found.Pending)
		}

		short, cancel := context.WithTimeout(w.t.Context(), time.Second)
		defer cancel()
		if _, err := w.loader.Load(short, w.stack, w.hub, w.env); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v after the context's end", err)
		}
		w.loader = &Loader{Renderer: w.peers}
		load(w.t.Context())
		if len(w.found.Pending) != 2 || !errors.Is(w.found.Pending[1], errOffline) {
			t.Errorf("offline, %v is pending", w.found.Pending)
		}
	})
}
