package cli

import (
	"fmt"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/stackstatus"
)

func TestPrintGroup(t *testing.T) {
	type members = []stackstatus.Member
	ready := func(name string, after ...string) stackstatus.Member {
		return stackstatus.Member{Name: name, State: v1alpha1.StateReady, After: after}
	}
	waiting := func(name string, after ...string) stackstatus.Member {
		return stackstatus.Member{Name: name, State: v1alpha1.StateWaiting, Message: "waits", After: after}
	}
	for _, test := range []struct {
		name  string
		group stackstatus.Group
		want  string
	}{
		{"a ready dependency is shown once", stackstatus.Group{Members: members{ready("db"), ready("api", "db"), ready("web", "db")}}, `
├─ api    Ready
│  └─ db  Ready
└─ web    Ready
`},
		{"a dependency that is not ready is repeated", stackstatus.Group{Members: members{waiting("db"), waiting("api", "db"), waiting("web", "db")}}, `
├─ api    Waiting      waits
│  └─ db  Waiting      waits
└─ web    Waiting      waits
   └─ db  (see above)
`},
		{"a cycle", stackstatus.Group{Members: members{waiting("a", "b"), waiting("b", "a")}}, `
└─ b        Waiting      waits
   └─ a     Waiting      waits
      └─ b  (see above)
`},
		{"a message and a revision", stackstatus.Group{Revision: 3, Message: "two\nlines"}, "  revision 3  two lines\n"},
		{"root causes replace the message", stackstatus.Group{Message: "hidden", Causes: []stackstatus.Cause{
			{Path: []string{"stack infra/base", "db"}, Cluster: "us", Message: "failed"},
			{Message: "applying revision 2"},
		}}, `
Root cause: stack infra/base → db in us: failed
Root cause: applying revision 2
`},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.group.Clusters, test.group.State = []string{"ap", "eu"}, v1alpha1.StateWaiting
			var out strings.Builder
			printGroup(&out, statusStyle{all: true}, test.group)
			if want := "ap, eu  Waiting" + test.want; out.String() != want {
				t.Errorf("got\n%swant\n%s", &out, want)
			}
		})
	}
}

func TestALongChainContinuesInANewTree(t *testing.T) {
	members := []stackstatus.Member{{Name: "m0"}}
	for i := 1; i <= maxTreeDepth; i++ {
		members = append(members, stackstatus.Member{Name: fmt.Sprint("m", i), After: []string{fmt.Sprint("m", i-1)}})
	}
	rows := treeRows(members)
	if last := rows[len(rows)-1].label; len(rows) != len(members) || last != "└─ m0" {
		t.Errorf("got %d rows for %d members, and the last is %q", len(rows), len(members), last)
	}
}
