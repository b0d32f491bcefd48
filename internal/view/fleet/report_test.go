package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/stackstatus"
	"fedstack.io/fedstack/internal/view/viewtest"
)

func reportOn(inCluster func(string) bool, stacks ...stackstatus.Stack) Report {
	byKey := Stacks{}
	for _, stack := range stacks {
		byKey[stack.Key()] = stack
	}
	return NewReport(byKey.Sorted(), inCluster, byKey.Get)
}

func describe(problem Problem) string {
	list := func(locations []Location) (all string) {
		for _, location := range locations {
			all += fmt.Sprintf(" %s%v", strings.TrimSuffix(location.Stack+"/"+location.Member, "/"), location.Clusters)
		}
		return all
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %s:%s blocks%s", problem.Severity, problem.Reason, list(problem.Sources), list(problem.Blocked)), " blocks")
}

func TestProblems(t *testing.T) {
	type stacks = []stackstatus.Stack
	in := func(name string, members ...v1alpha1.MemberStatus) stackstatus.Stack {
		return viewtest.NewStack(name, viewtest.Clusters{"a": members, "b": members})
	}
	with := func(stack stackstatus.Stack, change func(stackstatus.Stack)) stackstatus.Stack {
		change(stack)
		return stack
	}
	loseB := func(stack stackstatus.Stack) {
		stack.Bindings["b"].Status.State = v1alpha1.StateUnreachable
		viewtest.SetReason(stack, v1alpha1.StateUnreachable, "")
	}
	inPhase := func(phase v1alpha1.RolloutPhase) func(stackstatus.Stack) {
		return func(stack stackstatus.Stack) {
			stack.Status.Revision = 2
			viewtest.SetPhase(stack, phase, "")
		}
	}
	needsSecret := func(name string) v1alpha1.MemberStatus {
		return v1alpha1.MemberStatus{Name: name, State: v1alpha1.StateWaiting, Message: "waits for Secret x (not found)"}
	}
	waitsForDB, badImage := viewtest.Waiting("web", viewtest.OnStack("db", "")), viewtest.Faulty("web", v1alpha1.CauseImagePull, "web:1")
	crash := viewtest.Faulty("web", v1alpha1.CauseCrash, "main")
	for _, test := range []struct {
		name   string
		stacks stacks
		want   []string
	}{
		{"all is ready", stacks{in("app", viewtest.Ready("web"))}, nil},
		{"waits in other stacks join their root", stacks{in("db", crash), in("app", waitsForDB), in("blog", waitsForDB)},
			[]string{"Error Crash: db/web[a b] blocks app[a b] blog[a b]"}},
		{"one image in two stacks", stacks{in("app", badImage), in("blog", badImage)}, []string{"Error ImagePull: app/web[a b] blog/web[a b]"}},
		{"containers of one name in two stacks", stacks{in("app", crash), in("blog", crash)}, []string{"Error Crash: app/web[a b]", "Error Crash: blog/web[a b]"}},
		{"one missing object", stacks{in("app", needsSecret("web"), needsSecret("api")), in("blog", needsSecret("web"))},
			[]string{"Warning Waiting: app/api[a b] app/web[a b] blog/web[a b]"}},
		{"a lost cluster hides what it last said", stacks{with(in("app", viewtest.Ready("web")), loseB), with(in("blog", crash), loseB)},
			[]string{"Error Unreachable: app[b] blog[b]", "Error Crash: blog/web[a]"}},
		{"a status for an earlier spec", stacks{with(in("app", crash), func(stack stackstatus.Stack) { stack.Bindings["a"].Generation = 2 })},
			[]string{"Error Crash: app/web[b]", "Info Progressing: app[a]"}},
		{"an approval blocks the dependents", stacks{with(in("db", viewtest.Ready("pg")), inPhase(v1alpha1.RolloutAwaitingApproval)), in("app", waitsForDB)},
			[]string{"Warning AwaitingApproval: db[] blocks app[a b]"}},
		{"a rollout that is stuck on pods", stacks{with(in("app", crash), inPhase(v1alpha1.RolloutProgressing))}, []string{"Error Crash: app/web[a b]"}},
		{"a rollout that is held", stacks{with(in("app", viewtest.Ready("web")), inPhase(v1alpha1.RolloutProgressing))}, []string{"Info RollingOut: app[]"}},
		{"an invalid spec", stacks{with(in("app", viewtest.Ready("web")), func(stack stackstatus.Stack) { viewtest.SetReason(stack, v1alpha1.ReasonInvalidSpec, "") })},
			[]string{"Error InvalidSpec: app[]"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, problem := range reportOn(nil, test.stacks...).Problems {
				got = append(got, describe(problem))
				if problem.Remedy.Advice == "" {
					t.Errorf("%s has no remedy", describe(problem))
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf(" got %q\nwant %q", got, test.want)
			}
		})
	}
}

func TestAReportOnOneClusterIgnoresTheOthers(t *testing.T) {
	report := reportOn(func(name string) bool { return name == "a" },
		viewtest.NewStack("app", viewtest.Clusters{"a": {viewtest.Ready("web")}, "b": {viewtest.Failed("web")}}),
		viewtest.NewStack("elsewhere", viewtest.Clusters{"b": {viewtest.Failed("web")}}))
	if len(report.Problems) != 0 || len(report.Stacks) != 1 || report.Stacks[0].Severity != SeverityNone {
		t.Errorf("got %+v", report)
	}
}

func TestEveryUnreadyClusterOfAStackIsInAProblem(t *testing.T) {
	names, clusters, members := []string{"x", "y", "z"}, []string{"a", "b"}, []string{"m", "n"}
	rapid.Check(t, func(t *rapid.T) {
		var stacks []stackstatus.Stack
		for _, name := range names {
			statuses := viewtest.Clusters{}
			for _, cluster := range clusters {
				for _, member := range members {
					other := rapid.SampledFrom(members).Draw(t, "member")
					onStack := viewtest.OnStack(rapid.SampledFrom(names).Draw(t, "stack"), other)
					statuses[cluster] = append(statuses[cluster], rapid.SampledFrom([]v1alpha1.MemberStatus{
						viewtest.Ready(member), viewtest.Failed(member), viewtest.Waiting(member, viewtest.OnMember(other)),
						viewtest.Waiting(member, onStack), viewtest.Waiting(member, viewtest.InAllClusters(onStack)),
					}).Draw(t, "status"))
				}
			}
			stacks = append(stacks, viewtest.NewStack(name, statuses))
		}
		report := reportOn(nil, stacks...)
		for _, stack := range report.Stacks {
			for _, placement := range stack.Clusters {
				named := slices.ContainsFunc(report.Problems, func(problem Problem) bool {
					return slices.ContainsFunc(slices.Concat(problem.Sources, problem.Blocked), func(location Location) bool {
						return location.Stack == stack.Name && slices.Contains(location.Clusters, placement.Name)
					})
				})
				if named == (placement.State == v1alpha1.StateReady) {
					t.Fatalf("%s is %s in %s, and the problems are %+v", stack.Name, placement.State, placement.Name, report.Problems)
				}
			}
		}
	})
}
