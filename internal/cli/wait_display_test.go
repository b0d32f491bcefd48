package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/cli/terminal"
)

// largeRollout has 500 clusters, of which its status lists 50.
func largeRollout() waitProgress {
	status := v1alpha1.FederatedStackStatus{
		Revision: 7, ReadyClusters: "250/500", Message: "too many clusters have failed", Rollout: &v1alpha1.RolloutStatus{Stage: "prod"},
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: string(v1alpha1.RolloutFailed)}},
		Summary:    v1alpha1.Summary{Total: 500, Ready: 250, Failed: 45, Waiting: 60, Pending: 145},
	}
	for i := range 50 {
		cluster := v1alpha1.ClusterStatus{Name: fmt.Sprintf("c%02d", i), State: v1alpha1.StateFailed, Message: "web: the image registry.example.com/web:v2 cannot be pulled, because it is not found"}
		switch {
		case i < 4:
			cluster.Message = fmt.Sprintf("db: exits with code %d\x1b", i)
		case i >= 45:
			cluster.State, cluster.Message = v1alpha1.StateWaiting, "web waits for stack db"
		}
		status.Clusters = append(status.Clusters, cluster)
	}
	return waitProgress{stack: &v1alpha1.FederatedStack{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Status: status}, ended: true}
}

func TestProgressFitsTheTerminal(t *testing.T) {
	for room, want := range map[terminal.Size]string{
		{Width: 90, Height: 23}: `
✗ RolloutFailed  shop  250/500 ready ██████████░░░░░░░░░░  revision 7, stage prod  1m5s
  too many clusters have failed
  Failed    45  c00, c01, c02, c03, c04, c05, c06, c07, c08, c09, c10, c11 and 33 more
      c04, c05, c06 and 38 more: web: the image registry.example.com/web:v2 cannot be
      pulled, because it is not found
      c00: db: exits with code 0
      c01: db: exits with code 1
      and 2 other messages
  Waiting   60  c45, c46, c47, c48, c49 and 55 more
      web waits for stack db
  Pending  145
  Ready    250`,
		{Width: 45, Height: 8}: `
✗ RolloutFailed  shop  250/500 ready  1m5s
  too many clusters have failed
  Failed    45  c00, c01, c02 and 42 more
      c04, c05, c06 and 38 more: web: the im…
  Waiting   60  c45, c46, c47 and 57 more
      web waits for stack db
  Pending  145
  Ready    250`,
	} {
		if got := "\n" + strings.Join(largeRollout().lines(terminal.Painter{}, room, 65*time.Second), "\n"); got != want {
			t.Errorf("in %v: got%s\nwant%s", room, got, want)
		}
	}
}

func TestProgressSurvivesAnySize(t *testing.T) {
	for width := 1; width < 30; width++ {
		if lines := largeRollout().lines(terminal.Painter{}, terminal.Size{Width: width, Height: width}, 0); len(lines) == 0 {
			t.Errorf("there is nothing to show in %d columns", width)
		}
	}
}

func TestProgressOrdersStatesAsTheStackDoes(t *testing.T) {
	progress := largeRollout()
	progress.stack.Status.Clusters = nil
	progress.stack.Status.Summary = v1alpha1.Summary{Total: 3, Suspended: 1, Removing: 1, Failed: 1}
	got := progress.details(terminal.Painter{}, 80, 1, 1)[1:]
	if want := []string{"  Failed     1", "  Removing   1", "  Suspended  1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
