// Package viewtest builds stacks with the statuses that the controller would give them, for tests of the views.
package viewtest

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/bindings"
)

// Namespace is where all stacks are.
const Namespace = "shop"

// Stack can be used as a stackstatus.Stack. It is spelled out so that the tests of that package can import this one.
type Stack = struct {
	*v1alpha1.FederatedStack
	Bindings map[string]*v1alpha1.StackBinding
}

// Clusters has the status of a stack's members in each of its clusters.
type Clusters map[string][]v1alpha1.MemberStatus

// Ready returns a member that is ready.
func Ready(name string) v1alpha1.MemberStatus {
	return v1alpha1.MemberStatus{Name: name, State: v1alpha1.StateReady, Applied: true}
}

// Failed returns a member that has failed.
func Failed(name string) v1alpha1.MemberStatus {
	return v1alpha1.MemberStatus{Name: name, State: v1alpha1.StateFailed, Message: name + " failed"}
}

// Faulty returns a member whose pods show a fault.
func Faulty(name string, reason v1alpha1.CauseReason, subject string) v1alpha1.MemberStatus {
	return v1alpha1.MemberStatus{
		Name: name, State: v1alpha1.StateProgressing, Applied: true, Message: string(reason) + " of " + subject,
		Cause: v1alpha1.Cause{Reason: reason, Subject: subject, Object: "Deployment " + Namespace + "/" + name},
	}
}

// Waiting returns a member that waits for another, or for a stack.
func Waiting(name string, awaited v1alpha1.Awaited) v1alpha1.MemberStatus {
	return v1alpha1.MemberStatus{Name: name, State: v1alpha1.StateWaiting, Message: name + " waits", WaitsFor: &awaited}
}

// OnMember is a wait within the stack.
func OnMember(member string) v1alpha1.Awaited { return v1alpha1.Awaited{Member: member} }

// OnStack is a wait for another stack. member may be empty.
func OnStack(stack, member string) v1alpha1.Awaited {
	return v1alpha1.Awaited{Namespace: Namespace, Stack: stack, Member: member}
}

// InAllClusters widens a wait.
func InAllClusters(awaited v1alpha1.Awaited) v1alpha1.Awaited {
	awaited.AllClusters = true
	return awaited
}

// NewStack returns an observed stack. Each cluster has the state of its first member that is not ready. The stack is
// Waiting, unless it has clusters and all are ready.
func NewStack(name string, clusters Clusters) Stack {
	stack := Stack{
		FederatedStack: &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name}},
		Bindings:       map[string]*v1alpha1.StackBinding{},
	}
	allReady := len(clusters) > 0
	for cluster, members := range clusters {
		binding := bindings.New(types.NamespacedName{Namespace: Namespace, Name: name},
			&v1alpha1.StackBindingSpec{Stack: name, Cluster: cluster, Assignment: &v1alpha1.Assignment{Number: 1}})
		binding.Status.State, binding.Status.ReadyMembers, binding.Status.Members = v1alpha1.StateReady, "some", members
		if i := slices.IndexFunc(members, func(member v1alpha1.MemberStatus) bool { return member.State != v1alpha1.StateReady }); i >= 0 {
			binding.Status.State, allReady = members[i].State, false
		}
		stack.Bindings[cluster] = binding
	}
	SetReason(stack, v1alpha1.StateWaiting, "")
	if allReady {
		SetReason(stack, v1alpha1.StateReady, "")
	}
	return stack
}

// SetPhase puts a stack in mid-rollout.
func SetPhase(stack Stack, phase v1alpha1.RolloutPhase, message string) {
	SetReason(stack, v1alpha1.State(phase), message)
	stack.Status.Rollout = &v1alpha1.RolloutStatus{Phase: phase, Message: message}
}

// SetReason sets a stack's Ready condition.
func SetReason(stack Stack, reason v1alpha1.State, message string) {
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(reason)}
	if ready.Reason == string(v1alpha1.StateReady) {
		ready.Status = metav1.ConditionTrue
	}
	stack.Status.Conditions, stack.Status.Message = []metav1.Condition{ready}, message
}

// Numbered returns that many clusters, each with the members that a function gives for its number.
func Numbered(count int, members func(number int) []v1alpha1.MemberStatus) Clusters {
	clusters := Clusters{}
	for number := range count {
		clusters[fmt.Sprintf("c%03d", number)] = members(number)
	}
	return clusters
}

// Chain returns members m0, m1 and so on, each of which depends on the one before. One has failed, and those after it wait.
func Chain(count, failed int) (spec []v1alpha1.Member, status []v1alpha1.MemberStatus) {
	for i := range count {
		member := v1alpha1.Member{Name: fmt.Sprint("m", i)}
		if i > 0 {
			member.DependsOn = []string{spec[i-1].Name}
		}
		spec = append(spec, member)
		switch {
		case i < failed:
			status = append(status, Ready(member.Name))
		case i == failed:
			status = append(status, Failed(member.Name))
		case i-failed < explainedMembers:
			status = append(status, Waiting(member.Name, OnMember(member.DependsOn[0])))
		default:
			status = append(status, v1alpha1.MemberStatus{Name: member.Name, State: v1alpha1.StateWaiting})
		}
	}
	return spec, status
}

// explainedMembers is how many members of a binding have a message.
const explainedMembers = 200

// LargeFleet returns 50 stacks in 500 clusters, of which some are broken in different ways, and the stack "deep", which
// has a chain of 2,000 members in one cluster.
func LargeFleet() (stacks []Stack) {
	for i := range 50 {
		stacks = append(stacks, NewStack(fmt.Sprintf("app-%02d", i), Numbered(500, func(cluster int) []v1alpha1.MemberStatus {
			switch {
			case i == 7 && cluster%10 == 3:
				return []v1alpha1.MemberStatus{Ready("db"), Faulty("web", v1alpha1.CauseImagePull, "example.com/web:2")}
			case i == 8 && cluster%10 == 3:
				return []v1alpha1.MemberStatus{Ready("db"), Waiting("web", OnStack("app-07", ""))}
			case i%3 == 0 && cluster == 11*i:
				return []v1alpha1.MemberStatus{Failed("db"), Waiting("web", OnMember("db"))}
			}
			return []v1alpha1.MemberStatus{Ready("db"), Ready("web")}
		})))
	}
	spec, status := Chain(2000, 700)
	deep := NewStack("deep", Clusters{"c000": status})
	deep.Spec.Members = spec
	return append(stacks, deep)
}
