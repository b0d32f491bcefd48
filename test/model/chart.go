package model

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Chart makes a member a chart. The chart renders the member's object, and others that depend on its version and values.
// Every change to a Chart comes with a new Version of its member, so a version stands for one input to a render.
type Chart struct {
	// Release is the release's name, and starts the names of the other objects. It is empty if the member is no chart.
	// A member that turns into a chart gets a new one.
	Release string
	// Version is the chart's own, and an index of chartParts.
	Version int
	// InRegistry has the chart fetched from a registry, not read from an archive on the hub.
	InRegistry bool
	// ExtraIn is a cluster whose values give it one more object, which a render with no cluster lacks.
	ExtraIn string
	// FailsIn is a cluster whose values make the render fail.
	FailsIn string
	// NeedsCluster makes a render with no cluster fail.
	NeedsCluster bool

	// The fields below stay the same for as long as Release does.

	// Password adds a Secret, with a generated password that later renders look up.
	Password bool
	// Hooks gives the chart the same four hooks that a stack can have.
	Hooks bool
}

// chartParts has, for each version of the chart, the ConfigMaps that it adds to the member's object.
var chartParts = [][]string{{}, {"p"}, {"p", "q"}, {"q"}}

func (m Member) isChart() bool { return m.Chart.Release != "" }

// rendersOwn reports whether an object is one of those that any version of the chart adds to its member's.
func (c Chart) rendersOwn(name string) bool {
	return c.Release != "" && strings.HasPrefix(name, c.Release+"-")
}

// chartObjects returns, as members of their own, the objects that a chart renders besides its member's and its hooks.
func (m Member) chartObjects() (objects []Member) {
	if !m.isChart() {
		return nil
	}
	add := func(kind Kind, suffix string) *Member {
		objects = append(objects, Member{
			Object:  Object{Kind: kind, Namespace: m.Namespace, Name: m.Chart.Release + "-" + suffix},
			Version: m.Version, DependsOn: m.DependsOn, OnRemoval: m.OnRemoval, Ownership: m.Ownership, OnlyIn: m.OnlyIn, Chart: m.Chart, partOf: m.Name,
		})
		return &objects[len(objects)-1]
	}
	for _, part := range chartParts[m.Chart.Version] {
		add(ConfigMap, part)
	}
	if m.Chart.Password {
		add(Secret, "password")
	}
	if cluster := m.Chart.ExtraIn; cluster != "" && m.placedIn(cluster) {
		extra := add(ConfigMap, "in-"+cluster)
		extra.OnlyIn, extra.onlyByValues = cluster, m.OnlyIn == ""
	}
	return objects
}

// byObject returns the spec as the oracle reads it, with a member for each object. Whatever depends on a chart depends on
// all of its objects.
func (s Spec) byObject() Spec {
	written := s
	s = s.clone()
	for i, member := range written.Members {
		for _, name := range member.DependsOn {
			dependency, _ := written.member(name)
			for _, object := range dependency.chartObjects() {
				s.Members[i].DependsOn = append(s.Members[i].DependsOn, object.Name)
			}
		}
		s.Members = append(s.Members, s.Members[i].chartObjects()...)
	}
	return s
}

// failsToRender reports whether the chart that an object came from fails in a cluster, which leaves unknown what it wants.
func (s Spec) failsToRender(cluster, name string) bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Chart.FailsIn == cluster && m.Chart.rendersOwn(name) })
}

func (c Chart) describe() string {
	if c.Release == "" {
		return ""
	}
	return fmt.Sprintf(" from(%s v%d", c.Release, c.Version) + when(c.InRegistry, "registry") + when(c.Password, "password") + when(c.Hooks, "hooks") +
		when(c.ExtraIn != "", "extra-in-"+c.ExtraIn) + when(c.FailsIn != "", "fails-in-"+c.FailsIn) + when(c.NeedsCluster, "no-outline") + ")"
}

// isNamedIn reports whether any of the names is that of one of the chart's hooks or other objects.
func (c Chart) isNamedIn(names sets.Set[string]) bool {
	return slices.ContainsFunc(names.UnsortedList(), func(name string) bool { return c.rendersOwn(name) || isHookOf(c.Release, name) })
}
