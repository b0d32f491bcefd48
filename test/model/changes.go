package model

import (
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// specChange picks a way to change a spec. It may turn out to change nothing.
func (g *Generator) specChange(s *stack) func(*stack) {
	// A removal policy is most at risk where a cluster may skip it, and is put to the test only by a drop.
	policies, drops := 6, 12
	if s.spec.Gated {
		policies = 30
	}
	if slices.ContainsFunc(s.spec.Members, Member.kept) {
		policies, drops = 6, 60
	}
	changes := []struct {
		weight int
		change func(*stack)
	}{
		{12, func(s *stack) { g.bump(g.member(s)) }},
		{16, g.bumpAll},
		{12, g.add},
		{drops, g.drop},
		{10, g.takeOver},
		{7, g.toggleEdge},
		{4, g.changeNeed},
		{policies, func(s *stack) {
			g.member(s).OnRemoval = pick(g, "", v1alpha1.RemovalKeep, v1alpha1.RemovalKeep, v1alpha1.RemovalDelete)
		}},
		{3, func(s *stack) { s.spec.OnRemoval = pick(g, "", "", v1alpha1.RemovalKeep, v1alpha1.RemovalDelete) }},
		{6, g.changeOwnership},
		{4, func(s *stack) { s.spec.Clusters = pick(g, []string{Canary}, []string{Prod}, []string{Prod}, nil) }},
		{3, g.spoil},
		{2, func(s *stack) { s.spec.Invalid = true; g.drop(s) }},
		{1, func(s *stack) { s.spec.Gated, s.spec.AutoRollback = !s.spec.Gated, !s.spec.Gated && g.percent(50) }},
		{2, g.changeProtection},
	}
	total := 0
	for _, entry := range changes {
		total += entry.weight
	}
	for roll := g.random.IntN(total); ; changes = changes[1:] {
		if roll -= changes[0].weight; roll < 0 {
			return changes[0].change
		}
	}
}

// name says what is special about an object, for whoever reads a history.
func (g *Generator) name(trait string, kind Kind, namespace string) Object {
	g.names++
	return Object{Kind: kind, Namespace: namespace, Name: fmt.Sprint(trait, g.names)}
}

func (g *Generator) bump(member *Member) {
	if member.Source == Ref && member.Version != 0 {
		return
	}
	g.version++
	member.Version, member.Broken = g.version, false
	if member.Kind == Deployment {
		member.Replicas = 1 + g.random.Int32N(3)
	}
}

func (g *Generator) bumpAll(s *stack) {
	for i := range s.spec.Members {
		g.bump(&s.spec.Members[i])
	}
}

func (g *Generator) spoil(s *stack) {
	if member := g.member(s); member.Kind == ConfigMap && member.Source != Ref {
		g.bump(member)
		member.Broken = true
	}
}

func (g *Generator) add(s *stack) {
	if len(s.spec.Members) >= maxMembers {
		return
	}
	configMap := func(trait string) Object { return g.name(trait, ConfigMap, s.id.Namespace) }
	var member Member
	switch roll := g.random.IntN(100); {
	case roll < 18:
		member = Member{Object: g.name("guest", ConfigMap, g.Tenant)}
	case roll < 27:
		member = Member{Object: configMap("slow"), Finalizer: true}
	case roll < 34:
		member = Member{Object: configMap("immutable"), Immutable: true, Recreate: g.percent(80)}
	case roll < 43:
		member = Member{Object: configMap("only-" + Canary), Only: Canary}
	case roll < 48:
		member = Member{Object: configMap("ref"), Source: Ref}
	case roll < 53:
		member = Member{Object: configMap("bundle"), Source: Bundle}
	case roll < 57:
		member = Member{Object: g.name("job", Job, s.id.Namespace)}
	case roll < 60:
		member = Member{Object: g.name("divided", Deployment, s.id.Namespace)}
	case roll < 70 && !s.spec.lists(s.theirs.Name):
		member = Member{Object: s.theirs, Ownership: pick(g, v1alpha1.OwnershipShared, v1alpha1.OwnershipShared, v1alpha1.OwnershipAdopt)}
	default:
		member = Member{Object: configMap("plain")}
	}
	g.addMember(s, member)
}

func (g *Generator) addMember(s *stack, member Member) {
	g.bump(&member)
	for _, earlier := range s.spec.Members {
		if g.percent(45) && member.Kind != Deployment && earlier.Kind != Deployment {
			member.DependsOn = append(member.DependsOn, earlier.Name)
		}
	}
	s.spec.Members, g.object = append(s.spec.Members, member), member.Name
}

func (m Member) kept() bool { return m.OnRemoval == v1alpha1.RemovalKeep }

// drop prefers a member that is to be kept.
func (g *Generator) drop(s *stack) {
	if i := slices.IndexFunc(s.spec.Members, Member.kept); i >= 0 {
		g.object = s.spec.Members[i].Name
	}
	g.dropMember(s, g.member(s).Name)
}

func (g *Generator) dropMember(s *stack, name string) {
	s.spec.Members = slices.DeleteFunc(s.spec.Members, func(member Member) bool { return member.Name == name })
	for i := range s.spec.Members {
		member := &s.spec.Members[i]
		if slices.Contains(member.DependsOn, name) {
			g.unlink(member, name)
		}
	}
	if len(s.spec.Members) == 0 {
		g.add(s)
	}
	g.object = name
}

// unlink drops an edge. Only with new content does it still count until the revision is applied.
func (g *Generator) unlink(member *Member, name string) {
	member.DependsOn = slices.DeleteFunc(member.DependsOn, func(other string) bool { return other == name })
	if g.percent(60) {
		g.bump(member)
	}
}

// takeOver lists an object that another stack lists.
func (g *Generator) takeOver(s *stack) {
	type offer struct {
		giver  *stack
		member Member
	}
	var offers []offer
	for _, other := range g.stacks {
		for _, member := range other.spec.Members {
			plain := member.Kind == ConfigMap && member.Source == Inline && member.Only == "" && !member.Immutable && member.Object != other.theirs
			if plain && !s.spec.lists(member.Name) && (member.Namespace == g.Tenant || !Confined(s.id.Namespace)) {
				offers = append(offers, offer{other, member})
			}
		}
	}
	if len(offers) == 0 || len(s.spec.Members) >= maxMembers {
		return
	}
	taken := pick(g, offers...)
	s.contested, taken.giver.contested, g.receivers[taken.member.Name] = true, true, s
	g.addMember(s, Member{Object: taken.member.Object, Finalizer: taken.member.Finalizer})
}

// toggleEdge keeps a spec free of cycles: a member depends only on those before it.
func (g *Generator) toggleEdge(s *stack) {
	member := g.member(s)
	earlier := s.spec.Members[:s.spec.index(member.Name)]
	if len(earlier) == 0 {
		return
	}
	switch target := pick(g, earlier...); {
	case slices.Contains(member.DependsOn, target.Name):
		g.unlink(member, target.Name)
	case member.Kind != Deployment && target.Kind != Deployment:
		member.DependsOn = append(member.DependsOn, target.Name)
	}
}

func (g *Generator) changeNeed(s *stack) {
	earlier := g.stacks[:slices.Index(g.stacks, s)]
	s.spec.Needs = nil
	if len(earlier) == 0 || g.percent(25) {
		return
	}
	target := pick(g, earlier...)
	if target.deleted {
		return
	}
	need := Need{Stack: target.id, AllClusters: g.percent(25), Optional: g.percent(15), AnyRevision: g.percent(10)}
	if member := pick(g, target.spec.Members...); g.percent(30) && member.Kind == ConfigMap && (member.Only == "" || need.AllClusters) {
		need.Member = member.Name
	}
	s.spec.Needs = []Need{need}
}

func (g *Generator) changeOwnership(s *stack) {
	if i := s.spec.index(s.theirs.Name); i >= 0 {
		s.spec.Members[i].Ownership, g.object = pick(g, "", "", v1alpha1.OwnershipShared, v1alpha1.OwnershipAdopt), s.theirs.Name
	} else if g.percent(30) {
		g.member(s).Ownership = pick(g, "", v1alpha1.OwnershipAdopt)
	}
}

func (g *Generator) changeProtection(s *stack) {
	if !Confined(s.id.Namespace) {
		s.spec.Protection = pick(g, "", v1alpha1.DenyDelete, v1alpha1.DenyWriteAndDelete)
	}
}
