package syncer

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cluster/apply"
	"fedstack.io/fedstack/internal/cluster/clustertest"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/util/timing"
	"fedstack.io/fedstack/test/testkit"
)

// fixture is a running Syncer whose fleet has one cluster, "eu".
type fixture struct {
	*Syncer
	t      *testing.T
	timers *timing.Timers
	fleet  *clustertest.Fleet
	eu     *kubetest.Server
}

// run calls a test in a bubble with a fake clock, once the window after a restart is over.
func run(t *testing.T, test func(f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, timers: timing.Default()}
		f.fleet = clustertest.NewFleet(t, f.timers)
		f.eu = f.fleet.Add("eu")
		f.Syncer = New(Options{Timers: f.timers, Clusters: f.fleet, Logger: logr.Discard()})
		go func() { _ = f.Start(t.Context()) }()
		kubetest.Advance(f.timers.RestartWindow)
		test(f)
	})
}

// configMap is a member with one ConfigMap, and with more fields in YAML.
func configMap(name, value string, fields ...string) string {
	return fmt.Sprintf("{name: %[1]s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {value: '%[2]s'}}, %[3]s}", name, value, strings.Join(fields, ", "))
}

// scriptedSource is the Source, Sink and Dependencies of the stack shop/app in one cluster.
type scriptedSource struct {
	f   *fixture
	key Key

	mu             sync.Mutex
	input          plan.RenderInput
	plan           *plan.Plan
	constraints    decide.Constraints
	hubUnknown     bool
	hubDependency  decide.DependencyStatus
	beforeWriteErr error

	diagnosed map[string]bool

	// messages has that of each result that was not transient, without repeats.
	messages []string
	// result is the last one that was not transient.
	result               SyncResult
	begun, ended, forgot int
}

func (f *fixture) newSource(cluster string, members ...string) *scriptedSource {
	s := &scriptedSource{f: f}
	s.setMembers(members...)
	s.key = Key{Cluster: cluster, Owner: plan.StackOwner(s.input.Stack)}
	return s
}

// deploy registers a source, and waits until nothing more happens.
func (f *fixture) deploy(cluster string, members ...string) *scriptedSource {
	s := f.newSource(cluster, members...)
	s.change(func() {})
	return s
}

// setMembers makes a new revision. With no members, the stack leaves the cluster.
func (s *scriptedSource) setMembers(members ...string) {
	if s.input.Current != nil {
		s.input.Previous = append([]plan.AssignedRevision{*s.input.Current}, s.input.Previous...)
	}
	s.input.Current, s.plan = nil, nil
	if len(members) == 0 {
		return
	}
	revision, err := plan.Compile(testkit.Stack(s.f.t, "app", "{members: ["+strings.Join(members, ", ")+"]}"), nil)
	if err != nil {
		s.f.t.Fatal(err)
	}
	assignment := v1alpha1.Assignment{Revision: revision.Hash, Number: int64(len(s.input.Previous) + 1)}
	s.input.Stack, s.input.Current = revision.Stack(), &plan.AssignedRevision{Assignment: assignment, Content: revision}
}

// change edits the script, queues a sync, and waits until nothing more happens.
func (s *scriptedSource) change(edit func()) {
	s.mu.Lock()
	edit()
	s.mu.Unlock()
	s.f.Register(s.key, s)
	synctest.Wait()
}

func (s *scriptedSource) update(members ...string) { s.change(func() { s.setMembers(members...) }) }

// lastResult waits until nothing more happens.
func (s *scriptedSource) lastResult() SyncResult {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.result
}

func (s *scriptedSource) expect(state v1alpha1.State, message string) {
	s.f.t.Helper()
	result := s.lastResult()
	got := Halt{State: result.State, Message: result.Message}
	if result.Item != nil && result.Item.Plan == nil {
		got = result.Item.Halt
	}
	if got.State != state || !strings.Contains(got.Message, message) {
		s.f.t.Fatalf("%s is %+v, want %s with the message %q", s.key.Cluster, got, state, message)
	}
}

func (s *scriptedSource) WorkItem(_ context.Context, request *Request) (*WorkItem, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begun++
	if request.Connection == nil {
		return &WorkItem{Halt: Halt{State: v1alpha1.StateUnreachable, Message: request.WhyUnreachable}, Sink: s}, nil
	}
	if catalog := request.Connection.Watches.Catalog(); s.plan == nil || s.input.Catalog != catalog {
		s.input.Cluster, s.input.Catalog = request.Cluster, catalog
		s.plan = plan.Render(s.input)
	}
	return &WorkItem{Plan: s.plan, Catalog: s.input.Catalog, Diagnosed: s.diagnosed, Dependencies: s, Sink: s}, nil
}

func (s *scriptedSource) EndSync(Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended++
}

func (s *scriptedSource) Forget(Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgot++
}

func (s *scriptedSource) Constraints(context.Context) (decide.Constraints, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.constraints, !s.hubUnknown, nil
}

func (s *scriptedSource) Evaluate(context.Context, plan.Dependency, apply.Evaluator, *apply.CELBudget) decide.DependencyStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hubDependency
}

func (s *scriptedSource) BeforeWrite(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.beforeWriteErr
}

func (s *scriptedSource) Report(_ context.Context, result SyncResult) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !result.Transient {
		s.result, s.messages = result, slices.Compact(append(s.messages, result.Message))
	}
	return nil
}

// expectWrites checks the writes to "eu" since the last check, such as "patch db, delete web".
func (f *fixture) expectWrites(want string) {
	f.t.Helper()
	synctest.Wait()
	var writes []string
	for _, request := range f.eu.TakeRequests() {
		if request.IsWrite() && !request.IsDryRun() {
			writes = append(writes, request.Verb+" "+request.Name)
		}
	}
	if got := strings.Join(writes, ", "); got != want {
		f.t.Fatalf("the writes are %q, want %q", got, want)
	}
}

// failApplies has every server-side apply fail. Nil ends that.
func failApplies(server *kubetest.Server, err error) {
	server.Intercept(func(request kubetest.Request) error {
		if request.IsApply() {
			return err
		}
		return nil
	})
}
