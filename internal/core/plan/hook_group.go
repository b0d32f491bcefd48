package plan

import (
	"math"
	"slices"
	"strings"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/text"
)

// noWave is the wave of a hook that runs before or after all sync waves. Nothing depends on it.
const noWave = math.MinInt

// OwnHookGroup is the key of the group of all members that are neither a chart nor an artifact.
const OwnHookGroup = ""

// HookGroup describes the hooks of one chart, of one artifact or of all other members. They are those of the current
// assignment or, if the group is leaving or unrendered, of the last that gave the cluster its objects.
type HookGroup struct {
	// Key is as in Member.HookGroup.
	Key string
	// Member is the name that a chart or an artifact has in the newest revision that lists it.
	Member  string
	IsChart bool
	// Leaving is true if the group is to be removed from the cluster. The stack's own leaves only with the stack.
	Leaving bool
	// Dropped is true if the newest revision no longer lists the chart or the artifact.
	Dropped bool
	// Unrendered is true for a chart that waits for its render.
	Unrendered bool
	// Replaces has the keys of the groups that are gone, and whose workloads this one has taken over.
	Replaces []string

	// Assignment is the ID of the assignment that Content and Hooks come from, and Render a chart's render in it.
	Assignment string
	Render     *RenderedChart
	Content    GroupContent
	// Previous is the last content without hooks that the cluster was given, if any. Only that can have been applied
	// without leaving a record.
	Previous GroupContent
	// Hooks has every version of each hook, in the order in which those of one phase run.
	Hooks []*Node
}

// GroupContent identifies what a hook group has in one cluster. Its form is stored.
type GroupContent struct {
	Revision string `json:"revision"`
	Number   int64  `json:"number"`
	// Render is the hash of a chart's render.
	Render string `json:"render,omitempty"`
	// Digest changes when any object does, its share of replicas aside. It is empty if there are no hooks.
	Digest string `json:"digest,omitempty"`
}

// In returns the hooks that run in a phase of an operation, in order.
func (g *HookGroup) In(operation Operation, phase Phase) (hooks []*Node) {
	for _, hook := range g.Hooks {
		if hook.Hook.EventIn(operation, phase) != "" {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// HookGroupOf returns the group of an object of the plan. It is nil if the group has never been rendered.
func (p *Plan) HookGroupOf(node *Node) *HookGroup { return p.hookGroup(node.HookGroup) }

func (p *Plan) hookGroup(key string) *HookGroup {
	if i := slices.IndexFunc(p.HookGroups, func(group *HookGroup) bool { return group.Key == key }); i >= 0 {
		return p.HookGroups[i]
	}
	return nil
}

// AwaitsRender reports whether an object belongs to a chart that is unrendered.
func (p *Plan) AwaitsRender(node *Node) bool {
	group := p.HookGroupOf(node)
	return group != nil && group.Unrendered
}

// WasInOtherGroup reports whether an earlier assignment has the object in another hook group.
func (n *Node) WasInOtherGroup() bool {
	return slices.ContainsFunc(n.PreviousVersions, func(version *Node) bool { return version.HookGroup != n.HookGroup && !version.Policy.Placeholder })
}

// OrdinaryObjects drops from some objects the hooks, the protection, and those that may be someone else's too.
func OrdinaryObjects(nodes []*Node) []*Node {
	return slices.DeleteFunc(nodes, func(node *Node) bool {
		return node.Hook != nil || node.Member == ProtectionMember || node.Policy.Ownership == v1alpha1.OwnershipShared || node.Policy.ChartCRD
	})
}

// EssentialAmong returns a test for the objects whose presence means that the application is there: its workloads or,
// if it has none, whatever a removal does not usually leave behind.
func EssentialAmong(objects []*Node) func(*Node) bool {
	if slices.ContainsFunc(objects, (*Node).RunsPods) {
		return (*Node).RunsPods
	}
	return func(node *Node) bool {
		return !KeptByDefault(node.ID.GroupKind) && !node.AsksToBeKept() && !node.Policy.IsSource && !node.Policy.LookedUp
	}
}

// HookVersions iterates over the versions of an object that are hooks in the node's assignment.
func (n *Node) HookVersions(yield func(*Node) bool) {
	if n.Hook != nil && !yield(n) {
		return
	}
	for _, version := range n.OtherHooks {
		if !yield(version) {
			return
		}
	}
}

// digestOf hashes objects as their manifests and overrides have them. It leaves out those that only a removal applies,
// so that a change of deleteHooks is no upgrade, and those that only legacy rules would.
func digestOf(nodes []*Node) string {
	var hashes []string
	for _, node := range nodes {
		for _, version := range append([]*Node{node}, node.OtherHooks...) {
			isOrdinary := version.Hook == nil && !version.Policy.LegacyRules
			if version.Member != ProtectionMember && (isOrdinary || runsBeforeRemoval(version.Content)) {
				hashes = append(hashes, version.manifestHash)
			}
		}
	}
	slices.Sort(hashes)
	return text.Hash([]byte(strings.Join(hashes, " ")))
}

// runsBeforeRemoval reports whether an object's annotations have it applied at any time before its group is removed.
func runsBeforeRemoval(content Content) bool {
	parsed := parseHookAnnotations(content.Object)
	return !parsed.isHook() || parsed.hook != nil && slices.ContainsFunc(parsed.hook.Events, func(event HookEvent) bool { return !event.isDelete() })
}

// HookPrerequisites returns a group's Namespaces and CustomResourceDefinitions that come before some hooks of the
// first phase: those that the hooks need or depend on, and those that depend on nothing else in the plan. One of the
// latter that the cluster has with other content waits for the hooks, which may have to prepare for its update.
func (p *Plan) HookPrerequisites(group *HookGroup, hooks []*Node, isOutdated func(*Node) bool) (nodes []*Node) {
	dependsOn := map[string][]Dependency{}
	// The hooks of a chart or an artifact wait for its dependsOn too.
	if group.Key == OwnHookGroup {
		for _, member := range p.Members {
			dependsOn[member.Name] = member.Dependencies
		}
	}
	inStack := func(dependency Dependency) bool { return dependency.Location == InStack }
	for _, node := range p.Desired {
		if !isFoundation(node.ID) || node.HookGroup != group.Key {
			continue
		}
		kind, isCRD := node.DefinedKind()
		needs := func(hook *Node) bool {
			onMember := func(dependency Dependency) bool { return inStack(dependency) && dependency.Member == node.Member }
			return namespaceID(hook.ID.Namespace) == node.ID || isCRD && hook.ID.GroupKind == kind || slices.ContainsFunc(dependsOn[hook.Member], onMember)
		}
		independent := !slices.ContainsFunc(node.Dependencies, inStack) && !slices.ContainsFunc(dependsOn[node.Member], inStack)
		awaitsHooks := isOutdated(node) && !parseHookAnnotations(node.Object).isHook()
		if independent && !awaitsHooks || slices.ContainsFunc(hooks, needs) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// MayOutliveWorkloads reports whether a hook can stay for the post-delete hooks to use. A custom resource needs its
// operator to be deleted, a webhook or an APIService needs its server, and even a finished pod holds its volume claims.
func (n *Node) MayOutliveWorkloads() bool {
	kind := n.ID.GroupKind
	mountsClaim := slices.ContainsFunc(podReferences(n.ID, podSpecOf(n.Object.Object)), func(id ID) bool { return id.GroupKind == volumeClaimKind })
	return apicatalog.IsBuiltInGroup(kind.Group) && !IsAdmissionControl(kind) && kind != apiServiceKind && !mountsClaim
}

// RunsPods reports whether an object is a workload that keeps running or is scheduled, unlike a Job.
func (n *Node) RunsPods() bool { return n.ID.GroupKind != JobKind && podSpecOf(n.Object.Object) != nil }
