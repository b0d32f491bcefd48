package diff

import (
	"reflect"
	"testing"
)

func TestSummarize(t *testing.T) {
	difference := func(object, action, diff string, clusters ...string) Difference {
		return Difference{Stack: "shop/app", Object: object, Action: action, Diff: diff, Clusters: clusters}
	}
	summary := func(object string, changes ...SummarizedChange) Summary {
		return Summary{Stack: "shop/app", Object: object, Changes: changes}
	}
	in := func(action string, clusters ...string) SummarizedChange {
		return SummarizedChange{Action: action, Clusters: clusters}
	}
	for name, test := range map[string]struct {
		differences []Difference
		want        []Summary
	}{
		"nothing": {want: []Summary{}},
		"content that differs by cluster": {
			differences: []Difference{difference("x", "update", "1", "a", "c"), difference("x", "update", "2", "b")},
			want:        []Summary{summary("x", in("update", "a", "b", "c"))},
		},
		"actions that differ by cluster": {
			differences: []Difference{difference("x", "update", "", "a"), difference("y", "delete", "", "a"), difference("x", "create", "", "b")},
			want:        []Summary{summary("x", in("update", "a"), in("create", "b")), summary("y", in("delete", "a"))},
		},
		"two objects with masked names": {
			differences: []Difference{difference("***", "create", "", "a", "b"), difference("***", "create", "", "a", "b")},
			want:        []Summary{summary("***", in("create", "a", "b")), summary("***", in("create", "a", "b"))},
		},
	} {
		if got := Summarize(test.differences); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
