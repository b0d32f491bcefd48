package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/test/sandbox"
)

const (
	namespace  = "chaos"
	stackCount = 6
	maxMembers = 5
)

// edit is one spec of one stack. Versions rise across all stacks, and every member of a spec has its version.
type edit struct {
	version  int
	begun    time.Time
	clusters []string
	// members is in order: each depends on the one before. It always has the first. A deletion has none.
	members []string
}

func (e edit) wants(cluster, object string) bool {
	return slices.Contains(e.clusters, cluster) && slices.Contains(e.members, object)
}

// model is what the hub has been asked for, by stack. An odd stack depends on the one before it.
type model struct {
	random   *rand.Rand
	clusters []string
	edits    [stackCount][]edit
	version  int
}

func stackName(stack int) string { return fmt.Sprint("s", stack) }

func objectName(stack, member int) string { return fmt.Sprint(stackName(stack), "-m", member) }

func stackOf(object string) int { return int(object[1] - '0') }

func (m *model) last(stack int) edit {
	if len(m.edits[stack]) == 0 {
		return edit{}
	}
	return m.edits[stack][len(m.edits[stack])-1]
}

func (m *model) next(stack int, everywhere bool) edit {
	m.version++
	e := edit{version: m.version, begun: time.Now(), members: []string{objectName(stack, 0)}}
	for member := 1; member < maxMembers; member++ {
		if m.random.IntN(3) > 0 {
			e.members = append(e.members, objectName(stack, member))
		}
	}
	for _, cluster := range m.clusters {
		if everywhere || m.random.IntN(4) > 0 {
			e.clusters = append(e.clusters, cluster)
		}
	}
	return e
}

// spec gives each object its version, and the name of the one that it comes after, for the audit log to show.
func (e edit) spec(stack int) v1alpha1.FederatedStackSpec {
	spec := v1alpha1.FederatedStackSpec{Placement: &v1alpha1.Placement{Clusters: []v1alpha1.ClusterReference{}}, RevisionHistoryLimit: new(int32(1))}
	for _, cluster := range e.clusters {
		spec.Placement.Clusters = append(spec.Placement.Clusters, v1alpha1.ClusterReference{Name: cluster})
	}
	if stack%2 == 1 {
		spec.Dependencies = &v1alpha1.Dependencies{InKubefedCluster: []v1alpha1.HubDependency{
			{ObjectReference: v1alpha1.ObjectReference{Kind: v1alpha1.StackKind, Name: stackName(stack - 1)}},
		}}
	}
	for i, name := range e.members {
		after := e.members[max(i-1, 0):i]
		spec.Members = append(spec.Members, v1alpha1.Member{Name: name, DependsOn: after, Template: &runtime.RawExtension{
			Raw: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"version":"%d","after":%q}}`, name, e.version, strings.Join(after, "")),
		}})
	}
	return spec
}

// object is what the log of a cluster has shown of one so far.
type object struct {
	version int
	after   string
	created time.Time
	// late is true if it was created by a request that its sender had given up.
	late bool
}

// replay goes through a cluster's audit log. It returns every write that breaks a promise, and how many there were in all.
func (m *model) replay(cluster string, writes []sandbox.Write) (broken []string, checked int) {
	slices.SortStableFunc(writes, func(a, b sandbox.Write) int { return a.At.Compare(b.At) })
	present, versions := map[string]object{}, map[string]int{}
	for i, write := range writes {
		if write.Resource != "configmaps" || write.Code >= http.StatusMultipleChoices || write.DryRun {
			continue
		}
		checked++
		var why string
		switch old, exists := present[write.Name]; {
		case !strings.HasPrefix(write.Name, "s"):
			why = "is not a stack's"
		case write.Verb == "delete":
			why = m.judgeDelete(cluster, write, present)
			delete(present, write.Name)
		case write.Data != nil:
			now := object{after: write.Data["after"], created: write.At, late: strings.Contains(write.Query, lateMark)}
			now.version, _ = strconv.Atoi(write.Data["version"])
			if !now.late {
				why = judgeApply(write.Name, now, present, versions)
			}
			if exists {
				now.created, now.late = old.created, old.late
			}
			present[write.Name], versions[write.Name] = now, max(versions[write.Name], now.version)
		}
		if why != "" {
			broken = append(broken, fmt.Sprintf("%s: %s of %s %s\n%s", cluster, write.Verb, write.Name, why, leadUp(writes[:i+1])))
		}
	}
	return broken, checked
}

// leadUp lists the last writes, refused ones too, to the stack of the very last. Timing makes a failure hard to get twice.
func leadUp(writes []sandbox.Write) string {
	stack, _, _ := strings.Cut(writes[len(writes)-1].Name, "-")
	var lines []string
	for _, write := range writes {
		if strings.HasPrefix(write.Name, stack) {
			lines = append(lines, fmt.Sprintf("%s %s %s %v: %d, late %t",
				write.At.Format(time.StampMicro), write.Verb, write.Name, write.Data, write.Code, strings.Contains(write.Query, lateMark)))
		}
	}
	return strings.Join(lines[max(len(lines)-3*maxMembers, 0):], "\n")
}

func judgeApply(name string, now object, present map[string]object, versions map[string]int) string {
	stack := stackOf(name)
	switch {
	case now.version == present[name].version:
		// A repeat is no new content.
	case now.version < present[name].version:
		return fmt.Sprintf("goes back from version %d to %d", present[name].version, now.version)
	case now.after != "" && present[now.after].version < now.version:
		return fmt.Sprintf("has version %d while %s has %d", now.version, now.after, present[now.after].version)
	case stack%2 == 1 && versions[objectName(stack-1, 0)] == 0:
		return "comes before the stack that it depends on"
	}
	return ""
}

func (m *model) judgeDelete(cluster string, write sandbox.Write, present map[string]object) string {
	stack := stackOf(write.Name)
	index := slices.IndexFunc(m.edits[stack], func(e edit) bool {
		return e.version > present[write.Name].version && e.begun.Before(write.At) && !e.wants(cluster, write.Name)
	})
	if index < 0 {
		return "was wanted by every spec since it was written"
	}
	for name, other := range present {
		// A stack's first member goes only when the stack does.
		relies := stack%2 == 0 && stackOf(name) == stack+1 && write.Name == objectName(stack, 0) && other.created.Before(m.edits[stack][index].begun)
		if !other.late && (other.after == write.Name || relies) {
			return "comes before that of " + name
		}
	}
	return ""
}
