package multicluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"fedstack.io/fedstack/internal/kube/kubetest"
	"fedstack.io/fedstack/internal/view/live"
)

// transcript has what a Collector prints, in order.
type transcript struct {
	mu      sync.Mutex
	printed strings.Builder
	failure error
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.printed.Write(data)
}

func (s *transcript) Print(items []Item[int]) error {
	sortByCluster(items)
	fmt.Fprintln(s, items)
	return s.failure
}

func (*transcript) Finish([]Failure) error { return nil }

func (s *transcript) expectAfter(t *testing.T, delay time.Duration, want string) {
	t.Helper()
	kubetest.Advance(delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := s.printed.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	s.printed.Reset()
}

func startCollector(follow bool) (*transcript, chan<- live.Update[int]) {
	got, updates := &transcript{}, make(chan live.Update[int])
	go func() {
		_, _ = Collector[int]{Clusters: []string{"a", "b", "c", "d"}, Printer: got, ErrOut: got, Follow: follow}.Collect(updates)
	}()
	return got, updates
}

func TestTheClustersThatAnswerArePrintedWithoutTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, updates := startCollector(false)
		updates <- live.Update[int]{Cluster: "d", Err: &live.TimeoutError{After: time.Second}, Done: true}
		updates <- live.Update[int]{Cluster: "b", Items: []int{2}, Done: true}
		updates <- live.Update[int]{Cluster: "a", Items: []int{1}, Done: true}
		got.expectAfter(t, gatherTime, "[{a 1} {b 2}]\n")
		updates <- live.Update[int]{Cluster: "c", Err: &live.TimeoutError{After: time.Second}, Done: true}
		close(updates)
		got.expectAfter(t, 0, "warning: clusters c, d: no answer within 1s\n")
	})
}

func TestAWatchPrintsEachProblemOnceAndSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, updates := startCollector(true)
		defer close(updates)
		updates <- live.Update[int]{Cluster: "a", Items: []int{1}}
		updates <- live.Update[int]{Cluster: "b", Note: "lost"}
		got.expectAfter(t, 0, "")
		kubetest.Advance(gatherTime / 2)
		updates <- live.Update[int]{Cluster: "c", Note: "lost"}
		kubetest.Advance(gatherTime / 2)
		if printed := got.printed.String(); !strings.Contains(printed, "[{a 1}]\n") || !strings.Contains(printed, "note: clusters b, c: lost\n") {
			t.Errorf("got %q", printed)
		}
		got.printed.Reset()
		updates <- live.Update[int]{Cluster: "a", Items: []int{2}}
		got.expectAfter(t, changeGatherTime, "[{a 2}]\n")
		updates <- live.Update[int]{Cluster: "b", Note: "lost"}
		got.expectAfter(t, time.Hour, "")
	})
}

func TestAnOutputThatFailsEndsTheCommand(t *testing.T) {
	got, updates := &transcript{failure: errors.New("disk full")}, make(chan live.Update[int], 1)
	updates <- live.Update[int]{Cluster: "a", Items: []int{1}}
	if _, err := (Collector[int]{Printer: got, ErrOut: got, Follow: true, Unsorted: true}).Collect(updates); !errors.Is(err, got.failure) {
		t.Errorf("got %v", err)
	}
}

func TestTheProblemsOf500ClustersFitOnOneScreen(t *testing.T) {
	outcome := newOutcome(500)
	for i := range 499 {
		var err error = &live.NoContextError{}
		if i >= 400 {
			err = fmt.Errorf("user-%d is forbidden\x1b[2J", i)
		}
		outcome.add(fmt.Sprintf("c%03d", i), 0, "", err)
	}
	var printed strings.Builder
	outcome.printNewProblems(&printed)
	lines := strings.Split(strings.TrimSpace(printed.String()), "\n")
	if len(lines) != maxProblemLines+1 || strings.Contains(printed.String(), "\x1b") || len(outcome.failures()) != 499 ||
		!strings.Contains(lines[0], "c009 and 390 more: your kubeconfig has no context") || !strings.HasSuffix(lines[maxProblemLines], "c418 and 80 more: 90 other messages, which --cluster shows") {
		t.Errorf("got\n%s", &printed)
	}
}

func TestWhenAnOutcomeIsAnError(t *testing.T) {
	down, lacks := errors.New("down"), &live.NotServedError{Name: "widgets"}
	for _, test := range []struct {
		a, b    error
		items   int
		partial bool
		want    string
	}{
		{want: "<nil>"},
		{a: lacks, want: "<nil>"},
		{a: down, partial: true, want: "the output is incomplete for 1 of 2 clusters"},
		{a: down, b: down, items: 1, partial: true, want: "the output is incomplete for 2 of 2 clusters"},
		{a: down, b: down, want: "no cluster could be read"},
		{a: down, b: lacks, want: `no cluster that answered has the resource type "widgets"`},
	} {
		outcome := newOutcome(2)
		outcome.add("a", test.items, "", test.a)
		outcome.add("b", 0, "", test.b)
		if partial, err := outcome.Err(); partial != test.partial || fmt.Sprint(err) != test.want {
			t.Errorf("%+v: got %t, %v", test, partial, err)
		}
	}
}
