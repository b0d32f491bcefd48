package model

import (
	"fmt"
	"slices"

	"fedstack.io/fedstack/apis/v1alpha1"
)

// specChange picks a random change to a spec. The change may turn out to have no effect.
func (g *Generator) specChange(s *stack) func(*stack) {
	// A removal policy is most at risk when a cluster may skip its revision, and only dropping a member tests it.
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
		{12, func(s *stack) { g.bumpVersion(g.member(s)) }},
		{16, g.bumpAllVersions},
		{12, g.add},
		{drops, g.drop},
		{10, g.takeOver},
		{7, g.toggleEdge},
		{4, g.changeDependency},
		{policies, func(s *stack) {
			g.member(s).OnRemoval = pick(g, "", v1alpha1.RemovalKeep, v1alpha1.RemovalKeep, v1alpha1.RemovalDelete)
		}},
		{3, func(s *stack) { s.spec.OnRemoval = pick(g, "", "", v1alpha1.RemovalKeep, v1alpha1.RemovalDelete) }},
		{6, g.changeOwnership},
		{4, func(s *stack) { s.spec.Clusters = pick(g, []string{Canary}, []string{Prod}, []string{Prod}, nil) }},
		{3, g.breakMember},
		{2, func(s *stack) { s.spec.Invalid = true; g.drop(s) }},
		{1, func(s *stack) { s.spec.Gated, s.spec.AutoRollback = !s.spec.Gated, !s.spec.Gated && g.percent(50) }},
		{2, g.changeProtection},
		{6, g.toggleChart},
		{16, g.upgradeChart},
		{3, g.renameChart},
		{5, func(s *stack) {
			if len(s.spec.Members) < maxMembers {
				g.addValueMember(s)
			}
		}},
		{3, g.readOtherStack},
	}
	total := 0
	for _, entry := range changes {
		total += entry.weight
	}
	roll := g.random.IntN(total)
	for roll >= changes[0].weight {
		roll -= changes[0].weight
		changes = changes[1:]
	}
	return changes[0].change
}

// newObject returns a new object whose name says what is special about it, which makes histories easier to read.
func (g *Generator) newObject(trait string, kind Kind, namespace string) Object {
	g.names++
	return Object{Kind: kind, Namespace: namespace, Name: fmt.Sprint(trait, g.names)}
}

func (g *Generator) bumpVersion(member *Member) {
	if member.Source == Ref && member.Version != 0 {
		return
	}
	g.version++
	member.Version, member.Broken, member.Chart.FailsIn = g.version, false, ""
	if member.Kind == Deployment {
		member.Replicas = 1 + g.random.Int32N(3)
	}
}

func (g *Generator) bumpAllVersions(s *stack) {
	for i := range s.spec.Members {
		g.bumpVersion(&s.spec.Members[i])
	}
}

func (g *Generator) breakMember(s *stack) {
	if member := g.member(s); member.Kind == ConfigMap && member.Source != Ref {
		g.bumpVersion(member)
		member.Broken = true
	}
}

func (g *Generator) add(s *stack) {
	if len(s.spec.Members) >= maxMembers {
		return
	}
	configMap := func(trait string) Object { return g.newObject(trait, ConfigMap, s.id.Namespace) }
	var member Member
	switch roll := g.random.IntN(100); {
	case roll < 18:
		member = Member{Object: g.newObject("in-tenant", ConfigMap, g.Tenant)}
	case roll < 27:
		member = Member{Object: configMap("slow"), Finalizer: true}
	case roll < 34:
		member = Member{Object: configMap("immutable"), Immutable: true, Recreate: g.percent(80)}
	case roll < 43:
		member = Member{Object: configMap("only-" + Canary), OnlyIn: Canary}
	case roll < 48:
		member = Member{Object: configMap("ref"), Source: Ref}
	case roll < 53:
		member = Member{Object: configMap("bundle"), Source: Bundle}
	case roll < 57:
		member = Member{Object: g.newObject("job", Job, s.id.Namespace)}
	case roll < 60:
		member = Member{Object: g.newObject("divided", Deployment, s.id.Namespace)}
	case roll < 70 && !s.spec.lists(s.unowned.Name):
		member = Member{Object: s.unowned, Ownership: pick(g, v1alpha1.OwnershipShared, v1alpha1.OwnershipShared, v1alpha1.OwnershipAdopt)}
	default:
		member = Member{Object: configMap("plain"), KeepByAnnotation: g.percent(30)}
	}
	g.addMember(s, member)
}

func (g *Generator) addMember(s *stack, member Member) {
	g.bumpVersion(&member)
	if s.canBeChart(&member) && g.percent(25) {
		member.Chart = g.newChart()
	}
	for _, earlier := range s.spec.Members {
		if g.percent(45) && member.Kind != Deployment && earlier.Kind != Deployment {
			member.DependsOn = append(member.DependsOn, earlier.Name)
		}
	}
	s.spec.Members, g.object = append(s.spec.Members, member), member.Name
}

func (m Member) kept() bool { return m.OnRemoval == v1alpha1.RemovalKeep }

// drop removes a member from the spec. It prefers one with onRemoval: Keep.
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
			g.dropEdge(member, name)
		}
	}
	if len(s.spec.Members) == 0 {
		g.add(s)
	}
	g.object = name
}

// dropEdge drops a dependency. If the member's content changes too, the old edge counts until the revision is applied.
func (g *Generator) dropEdge(member *Member, name string) {
	member.DependsOn = slices.DeleteFunc(member.DependsOn, func(other string) bool { return other == name })
	if g.percent(60) {
		g.bumpVersion(member)
	}
}

// takeOver adds an object that another stack lists, to cause a handover.
func (g *Generator) takeOver(s *stack) {
	type offer struct {
		owner  *stack
		member Member
	}
	var offers []offer
	for _, other := range g.stacks {
		for _, member := range other.spec.Members {
			plain := member.Kind == ConfigMap && member.Source == Inline && member.OnlyIn == "" && !member.Immutable
			allowed := member.Namespace == g.Tenant || !Confined(s.id.Namespace)
			if plain && allowed && member.Object != other.unowned && !s.spec.lists(member.Name) {
				offers = append(offers, offer{other, member})
			}
		}
	}
	if len(offers) == 0 || len(s.spec.Members) >= maxMembers {
		return
	}
	taken := pick(g, offers...)
	s.contested, taken.owner.contested = true, true
	g.nextOwners[taken.member.Name] = s
	g.addMember(s, Member{Object: taken.member.Object, Finalizer: taken.member.Finalizer})
}

// toggleEdge adds or drops a dependsOn entry. A member depends only on earlier members, so there is never a cycle.
func (g *Generator) toggleEdge(s *stack) {
	member := g.member(s)
	earlier := s.spec.Members[:s.spec.index(member.Name)]
	if len(earlier) == 0 {
		return
	}
	switch target := pick(g, earlier...); {
	case slices.Contains(member.DependsOn, target.Name):
		g.dropEdge(member, target.Name)
	case member.Kind != Deployment && target.Kind != Deployment:
		member.DependsOn = append(member.DependsOn, target.Name)
	}
}

func (g *Generator) changeDependency(s *stack) {
	earlier := g.stacks[:slices.Index(g.stacks, s)]
	s.spec.Dependencies = nil
	if len(earlier) == 0 || g.percent(25) {
		return
	}
	target := pick(g, earlier...)
	if target.deleted {
		return
	}
	dependency := Need{Stack: target.id, AllClusters: g.percent(25), Optional: g.percent(15), AnyRevision: g.percent(10)}
	member := pick(g, target.spec.Members...)
	if g.percent(30) && member.Kind == ConfigMap && (member.OnlyIn == "" || dependency.AllClusters) && !g.renamed.Has(member.Name) {
		dependency.Member = member.Name
		g.awaited.Insert(member.Name)
	}
	s.spec.Dependencies = []Need{dependency}
}

func (g *Generator) changeOwnership(s *stack) {
	if i := s.spec.index(s.unowned.Name); i >= 0 {
		s.spec.Members[i].Ownership, g.object = pick(g, "", "", v1alpha1.OwnershipShared, v1alpha1.OwnershipAdopt), s.unowned.Name
	} else if g.percent(30) {
		g.member(s).Ownership = pick(g, "", v1alpha1.OwnershipAdopt)
	}
}

func (g *Generator) changeProtection(s *stack) {
	if !Confined(s.id.Namespace) {
		s.spec.Protection = pick(g, "", v1alpha1.DenyDelete, v1alpha1.DenyWriteAndDelete)
	}
}
