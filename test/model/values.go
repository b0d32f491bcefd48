package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	outputName = "state"
	inputField = "input"
)

// Input is a member's input. Every change to it comes with a new Version of its member.
type Input struct {
	// Member is the producer, or empty if there is no input. One of the same stack is among the consumer's DependsOn,
	// unless the input is a List, but that entry is not written on the hub.
	Member string
	// Stack is set for a producer of another stack, which the consumer's stack has a Need for.
	Stack Stack
	List  bool
}

// ordersAfter reports whether the input stands for a dependsOn entry.
func (in Input) ordersAfter(name string) bool {
	return in.Member == name && in.Stack.Name == "" && !in.List
}

func (in Input) describe() string {
	return when(in.Member != "", "reads("+in.Member+word(in.Stack.Name)+when(in.List, "everywhere")+")")
}

// setValues gives a member its output or its input. An output has the version of its object, which only a revision
// changes, and the UID, which changes without one.
func (m Member) setValues(member *v1alpha1.Member) {
	if m.ExportsTo != "" {
		member.Outputs = []v1alpha1.Output{{Name: outputName, Value: "self.data.version + '/' + self.metadata.uid", ExportTo: []string{m.ExportsTo}}}
	}
	if m.Input.Member == "" {
		return
	}
	input := v1alpha1.Input{Name: inputField, Namespace: m.Input.Stack.Namespace, Stack: m.Input.Stack.Name, Member: m.Input.Member, Output: outputName}
	if m.Input.List {
		input.Scope, input.Value = v1alpha1.ScopeAllClusters, "self.map(entry, entry.cluster + '=' + entry.value).join(',')"
	}
	member.Inputs = []v1alpha1.Input{input}
}

// received is one value that a consumer has. Its cluster is known only in a list.
type received struct {
	cluster, uid string
	version      int
}

// parseInput gives version 0 for anything that no output has the form of.
func parseInput(input string) (values []received) {
	for entry := range strings.SplitSeq(input, ",") {
		var value received
		if cluster, rest, inList := strings.Cut(entry, "="); inList {
			value.cluster, entry = cluster, rest
		}
		version, uid, _ := strings.Cut(entry, "/")
		value.version, _ = strconv.Atoi(version)
		value.uid = uid
		values = append(values, value)
	}
	return values
}

func outputOf(producer State) string { return fmt.Sprint(producer.Version, "/", producer.UID) }

// addValueMember adds a producer, or a consumer of a producer that the stack has or needs.
func (g *Generator) addValueMember(s *stack) {
	var offers []Input
	for _, member := range s.spec.Members {
		if member.ExportsTo != "" {
			offers = append(offers, Input{Member: member.Name})
		}
	}
	for _, need := range s.spec.Dependencies {
		if g.producers.Has(need.Member) {
			offers = append(offers, Input{Member: need.Member, Stack: need.Stack})
		}
	}
	if len(offers) == 0 {
		producer := Member{Object: g.newObject("producer", ConfigMap, s.id.Namespace), ExportsTo: g.Tenant, OnlyIn: pick(g, "", Canary)}
		g.producers.Insert(producer.Name)
		g.addMember(s, producer)
		offers = append(offers, Input{Member: producer.Name})
	}
	input := pick(g, offers...)
	input.List = g.percent(40)
	g.addMember(s, Member{Object: g.newObject("consumer", ConfigMap, s.id.Namespace), Input: input})
	if consumer := &s.spec.Members[len(s.spec.Members)-1]; input.ordersAfter(input.Member) && !slices.Contains(consumer.DependsOn, input.Member) {
		consumer.DependsOn = append(consumer.DependsOn, input.Member)
	}
}

// readOtherStack has a stack need a producer of an earlier one, and read it.
func (g *Generator) readOtherStack(s *stack) {
	for _, other := range g.stacks[:slices.Index(g.stacks, s)] {
		i := slices.IndexFunc(other.spec.Members, func(member Member) bool { return member.ExportsTo != "" })
		if i < 0 || len(s.spec.Members) > maxMembers {
			continue
		}
		name := other.spec.Members[i].Name
		s.spec.Dependencies = []Need{{Stack: other.id, Member: name, AllClusters: true}}
		g.awaited.Insert(name)
		g.addMember(s, Member{Object: g.newObject("consumer", ConfigMap, s.id.Namespace), Input: Input{Member: name, Stack: other.id, List: g.percent(40)}})
		return
	}
}

// dropStaleInputs drops the inputs whose producers, or whose edges to them, a change has dropped.
func (g *Generator) dropStaleInputs(s *stack) {
	for i := range s.spec.Members {
		member := &s.spec.Members[i]
		input := member.Input
		needed := slices.ContainsFunc(s.spec.Dependencies, func(need Need) bool { return need.Stack == input.Stack && need.Member == input.Member })
		ordered := s.spec.lists(input.Member) && input.Stack.Name == "" && (input.List || slices.Contains(member.DependsOn, input.Member))
		if input.Member != "" && !needed && !ordered {
			member.Input = Input{}
			g.bumpVersion(member)
		}
	}
}
