package diagram

import (
	"fmt"
	"strings"

	"fedstack.io/fedstack/internal/core/plan"
)

// Diagram is a set of boxes and the edges between them. Boxes are identified by number, so that a user's
// text appears only in labels, where it is escaped.
type Diagram struct {
	boxes    []box
	edges    []edge
	boxByKey map[string]int
}

type box struct {
	lines []string
	// rounded marks a box that is neither a member nor an object of the stack.
	rounded bool
}

type edge struct {
	from, to int
	kind     edgeKind
	// label is set for an input.
	label string
}

type edgeKind int

const (
	explicitDependency edgeKind = iota
	inferredDependency
	// containment joins an object to its member, or to its sync wave.
	containment
)

// New builds the diagram of a stack.
func New(outline plan.Outline) *Diagram {
	d := &Diagram{boxByKey: map[string]int{}}
	for _, member := range outline.Members {
		d.addMember(member)
	}
	for _, dependency := range outline.StackDependencies {
		d.addDependency(d.addRoundedBox("stack", "every member"), dependency)
	}
	for _, member := range outline.Members {
		for _, dependency := range member.Dependencies {
			d.addDependency(d.boxByKey[memberKey(member.Name)], dependency)
		}
		for _, node := range member.Nodes {
			for _, dependency := range node.Dependencies {
				d.addDependency(d.boxByKey[objectKey(node.ID)], dependency)
			}
		}
	}
	for _, member := range outline.Members {
		d.joinWaves(member)
	}
	return d
}

func memberKey(name string) string { return "member " + name }
func objectKey(id plan.ID) string  { return "object " + id.Key() }

// addMember draws a member with one object as a single box. Any other gets a box for itself, and one for each object.
func (d *Diagram) addMember(member *plan.Member) {
	if len(member.Nodes) == 1 {
		node := member.Nodes[0]
		d.boxByKey[objectKey(node.ID)] = d.addBox(memberKey(member.Name), append([]string{member.Name}, describe(node)...)...)
		return
	}
	memberBox := d.addBox(memberKey(member.Name), member.Name, fmt.Sprintf("%d objects", len(member.Nodes)))
	for _, node := range member.Nodes {
		objectBox := d.addBox(objectKey(node.ID), describe(node)...)
		d.edges = append(d.edges, edge{from: memberBox, to: objectBox, kind: containment})
	}
}

// MarkUnknown says that a member's objects are not known, rather than that it has none.
func (d *Diagram) MarkUnknown(member string) {
	if number, found := d.boxByKey[memberKey(member)]; found {
		d.boxes[number].lines = []string{member, "objects not known"}
	}
}

// describe returns the lines of an object's box. Hooks are ordered by their events, and not by edges.
func describe(node *plan.Node) []string {
	lines := []string{node.ID.Kind + " " + node.ID.Name}
	if node.Hook != nil {
		var events []string
		for _, event := range node.Hook.Events {
			events = append(events, string(event))
		}
		lines = append(lines, "hook: "+strings.Join(events, ", "))
	}
	return lines
}

func (d *Diagram) addDependency(dependent int, dependency plan.Dependency) {
	kind := explicitDependency
	if dependency.Inferred {
		kind = inferredDependency
	}
	var label string
	if input := dependency.Input; input != nil {
		label = input.Output.Name + " as " + input.Name
		if input.IsList {
			label += ", from all clusters"
		}
		// The box is the producer's, whichever of its outputs are read, and wherever.
		dependency.Input = nil
		if input.InOwnStack {
			dependency.Location = plan.InStack
		}
	}
	d.edges = append(d.edges, edge{from: d.targetBox(dependency), to: dependent, kind: kind, label: label})
}

// targetBox returns the box of what a dependency refers to, and adds one if that is not a member or an object of the stack.
func (d *Diagram) targetBox(dependency plan.Dependency) int {
	name := dependency.String()
	switch {
	case dependency.Location == plan.OnHub:
		return d.addRoundedBox("hub "+name, name, "on the hub")
	case dependency.Location == plan.InCluster:
		return d.addRoundedBox("cluster "+name, name, "in the cluster")
	case dependency.OnWave:
		return d.addRoundedBox(name, name)
	case dependency.Member != "":
		return d.boxByKey[memberKey(dependency.Member)]
	default:
		return d.boxByKey[objectKey(dependency.Target)]
	}
}

// joinWaves connects a member's objects to their sync waves. A wave has a box only if something depends on it.
func (d *Diagram) joinWaves(member *plan.Member) {
	for _, node := range member.Nodes {
		if waveBox, drawn := d.boxByKey[node.SyncWave().String()]; drawn {
			d.edges = append(d.edges, edge{from: d.boxByKey[objectKey(node.ID)], to: waveBox, kind: containment})
		}
	}
}

// addBox returns the number of the box with a key, and adds the box if it is new.
func (d *Diagram) addBox(key string, lines ...string) int {
	if _, found := d.boxByKey[key]; !found {
		d.boxByKey[key] = len(d.boxes)
		d.boxes = append(d.boxes, box{lines: lines})
	}
	return d.boxByKey[key]
}

func (d *Diagram) addRoundedBox(key string, lines ...string) int {
	number := d.addBox(key, lines...)
	d.boxes[number].rounded = true
	return number
}
