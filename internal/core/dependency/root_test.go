package dependency

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"fedstack.io/fedstack/apis/v1alpha1"
)

const (
	badImage  = "{name: db, state: Progressing, applied: true, message: 0/3 ready, cause: {reason: ImagePull, object: Deployment shop/db, subject: 'db:2'}}"
	imageRoot = "Deployment shop/db: cannot pull image db:2"
)

// boundStacks has the members of each binding in YAML, by NAMESPACE/STACK/CLUSTER. "old " before them stands for an
// earlier revision.
type boundStacks map[string]string

func bindingWith(t *testing.T, key, members string) *v1alpha1.StackBinding {
	t.Helper()
	parts := strings.Split(key, "/")
	binding := &v1alpha1.StackBinding{Spec: v1alpha1.StackBindingSpec{Stack: parts[1], Cluster: parts[2], Assignment: &v1alpha1.Assignment{Revision: "new"}}}
	binding.Namespace = parts[0]
	if rest, isOld := strings.CutPrefix(members, "old "); isOld {
		members, binding.Spec.Assignment.Revision = rest, "old"
	}
	if members == "unreachable" {
		binding.Status.State = v1alpha1.StateUnreachable
	} else if err := yaml.UnmarshalStrict([]byte("{readyMembers: 0/1, members: ["+members+"]}"), &binding.Status); err != nil {
		t.Fatal(err)
	}
	return binding
}

// tracer is for a stack of the namespace shop, in the cluster eu.
func (b boundStacks) tracer(t *testing.T, confined bool, reads *int) Tracer {
	t.Helper()
	bindingsOf := func(stack types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding {
		byCluster := map[string]*v1alpha1.StackBinding{}
		for key, members := range b {
			if name, found := strings.CutPrefix(key, stack.String()+"/"); found && (cluster == "" || cluster == name) {
				byCluster[name] = bindingWith(t, key, members)
			}
		}
		return byCluster
	}
	return Tracer{
		Namespace: "shop", Confined: confined, Cluster: "eu",
		GetStack: func(key types.NamespacedName) *v1alpha1.FederatedStack {
			stack := &v1alpha1.FederatedStack{Status: v1alpha1.FederatedStackStatus{History: []v1alpha1.RevisionStatus{{Revision: "new"}}}}
			for _, cluster := range slices.Sorted(maps.Keys(bindingsOf(key, ""))) {
				stack.Status.Clusters = append(stack.Status.Clusters, v1alpha1.ClusterStatus{Name: cluster, State: v1alpha1.StateProgressing})
			}
			if len(stack.Status.Clusters) == 0 {
				return nil
			}
			return stack
		},
		GetBindings: func(stack types.NamespacedName, cluster string) map[string]*v1alpha1.StackBinding {
			*reads++
			return bindingsOf(stack, cluster)
		},
	}
}

func waitsFor(name, awaited string) string {
	return fmt.Sprintf("{name: %s, state: Waiting, message: waits, waitsFor: {%s}}", name, awaited)
}

func TestRoot(t *testing.T) {
	const starting = "{name: web, state: Progressing, applied: true, message: 0/3 ready, cause: {object: Deployment shop/web}}"
	onDisk := waitsFor("db", "namespace: platform, stack: disk")
	for name, test := range map[string]struct {
		stacks                                  boundStacks
		member                                  string
		confined, everywhere, applied, outdated bool
		want                                    string
	}{
		"in the target":            {stacks: boundStacks{"shop/db/eu": starting + "," + badImage}, want: imageRoot},
		"only on its way":          {stacks: boundStacks{"shop/db/eu": starting}},
		"in another member":        {stacks: boundStacks{"shop/db/eu": starting + "," + badImage}, member: "web"},
		"behind the member":        {stacks: boundStacks{"shop/db/eu": badImage + "," + waitsFor("web", "member: db")}, member: "web", want: imageRoot},
		"past what is waited for":  {stacks: boundStacks{"shop/db/eu": badImage}, applied: true},
		"in another cluster":       {stacks: boundStacks{"shop/db/eu": starting, "shop/db/us": badImage}},
		"in one of all clusters":   {stacks: boundStacks{"shop/db/eu": starting, "shop/db/us": badImage}, everywhere: true, want: "in us, " + imageRoot},
		"in the only one to block": {stacks: boundStacks{"shop/db/eu": "", "shop/db/us": badImage}, everywhere: true, want: imageRoot},
		"an unreachable cluster":   {stacks: boundStacks{"shop/db/us": "unreachable"}, everywhere: true, want: "the cluster is unreachable"},
		"in a further stack":       {stacks: boundStacks{"shop/db/eu": onDisk, "platform/disk/eu": badImage}, want: "stack platform/disk: " + imageRoot},
		"hidden from a tenant":     {stacks: boundStacks{"shop/db/eu": onDisk, "platform/disk/eu": badImage}, confined: true},
		"a missing stack":          {stacks: boundStacks{"shop/db/eu": onDisk}, want: "stack platform/disk does not exist"},
		"missing, and hidden":      {stacks: boundStacks{"shop/db/eu": onDisk}, confined: true},
		"a failure":                {stacks: boundStacks{"shop/db/eu": "{name: db, state: Failed, message: Job shop/x has failed}"}, want: "Job shop/x has failed"},
		"a suspension":             {stacks: boundStacks{"shop/db/eu": "{name: db, state: Suspended}"}, want: "it is suspended"},
		"a wait for an object":     {stacks: boundStacks{"shop/db/eu": "{name: db, state: Waiting, message: waits for Secret x}"}, want: "member db waits for Secret x"},
		"a cycle":                  {stacks: boundStacks{"shop/db/eu": onDisk, "platform/disk/eu": waitsFor("disk", "namespace: shop, stack: db")}},
		"in a canary":              {stacks: boundStacks{"shop/db/eu": "old ", "shop/db/canary": badImage}, outdated: true, want: "in canary, " + imageRoot},
		"not in a canary":          {stacks: boundStacks{"shop/db/eu": "old ", "shop/db/asia": "old " + badImage}, outdated: true},
		"in a further canary": {
			stacks: boundStacks{"shop/db/eu": onDisk, "platform/disk/eu": "old ", "platform/disk/canary": badImage},
			want:   "stack platform/disk in canary: " + imageRoot,
		},
		"a further stack and cluster": {
			stacks: boundStacks{"shop/db/eu": waitsFor("db", "namespace: shop, stack: disk, allClusters: true"), "shop/disk/us": badImage},
			want:   "stack shop/disk in us: " + imageRoot,
		},
	} {
		on := dependencyOn("db")
		on.Member, on.AllClusters = test.member, test.everywhere
		if test.applied {
			on.Until = v1alpha1.LevelApplied
		}
		if got := test.stacks.tracer(t, test.confined, new(0)).Root(on, test.outdated); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestATraceIsBoundedAndKeepsToItsNamespace(t *testing.T) {
	const size = 24
	random, found := rand.New(rand.NewPCG(1, 2)), 0
	namespaceOf := func(stack int) string { return []string{"shop", "shop", "shop", "other"}[stack%4] }
	for range 100 {
		stacks := boundStacks{}
		for i := range size {
			var members []string
			for m := range 2 {
				next := random.IntN(size)
				members = append(members, waitsFor(fmt.Sprint("m", m), fmt.Sprintf("namespace: %s, stack: s%d", namespaceOf(next), next)))
			}
			if random.IntN(8) == 0 {
				members[1] = "{name: m1, state: Failed, message: fault in " + namespaceOf(i) + "}"
			}
			stacks[fmt.Sprintf("%s/s%d/eu", namespaceOf(i), i)] = strings.Join(members, ",")
		}
		reads := 0
		root := stacks.tracer(t, true, &reads).Root(dependencyOn("s0"), false)
		if reads > maxTraceReads || strings.Contains(root, "other") || strings.Contains(root, "waits") {
			t.Fatalf("got %q after %d reads of %v", root, reads, stacks)
		}
		if root != "" {
			found++
		}
	}
	if found == 0 {
		t.Error("no trace found a fault")
	}
}

func TestOnlyAChangeOfFaultWakesATrace(t *testing.T) {
	for after, want := range map[string]bool{
		strings.Replace(badImage, "0/3", "1/3", 1):   false,
		strings.Replace(badImage, "db:2", "db:3", 1): true,
		"{name: db, state: Progressing}":             true,
		"unreachable":                                true,
	} {
		if got := TraceChanged(bindingWith(t, "shop/db/eu", badImage), bindingWith(t, "shop/db/eu", after)); got != want {
			t.Errorf("to %s: got %t", after, got)
		}
	}
}

func TestATraceChangesWithTheMessageOfAWaitForAnotherStack(t *testing.T) {
	for awaited, want := range map[string]bool{"{namespace: shop, stack: db}": true, "{member: db}": false} {
		waiting := func(message string) *v1alpha1.StackBinding {
			return bindingWith(t, "shop/api/eu", "{name: api, state: Waiting, waitsFor: "+awaited+", message: "+message+"}")
		}
		if got := TraceChanged(waiting("not ready"), waiting("cannot pull")); got != want {
			t.Errorf("for %s: got %t", awaited, got)
		}
	}
}
