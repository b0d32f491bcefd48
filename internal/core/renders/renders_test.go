package renders

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/decide"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

var app = types.NamespacedName{Namespace: "shop", Name: "app"}

// cluster takes one chart through the resolve step. Each render has an object that no other has.
type cluster struct {
	t       *testing.T
	binding v1alpha1.StackBinding
	current *plan.AssignedRevision
	stored  map[string]*plan.RenderedChart
	// secrets is what the chart looks up.
	secrets []string
	made    int
	// fields are added to the member.
	fields string
}

func newCluster(t *testing.T, secrets ...string) *cluster {
	t.Helper()
	return &cluster{t: t, stored: map[string]*plan.RenderedChart{}, secrets: secrets}
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// assign gives the cluster a revision in which the chart has a value.
func (c *cluster) assign(number int64, value string) *cluster {
	stack := testkit.Stack(c.t, "app", "{members: [{name: db, chart: {url: 'oci://example.com/db', values: {v: '"+value+"'}}, "+c.fields+"}]}")
	revision, err := plan.CompileWith(stack, plan.Sources{Packages: map[string]plan.Package{"db": {Origin: plan.Origin{Name: "db"}, Archive: []byte("archive")}}})
	c.must(err)
	c.current = &plan.AssignedRevision{Assignment: v1alpha1.Assignment{Revision: revision.Hash, Number: number}, Content: revision}
	if before := c.binding.Spec.Assignment; before != nil {
		c.binding.Spec.Previous = []v1alpha1.Assignment{*before}
	}
	c.binding.Spec.Assignment = &c.current.Assignment
	return c
}

func (c *cluster) open() (Opened, *plan.Plan) {
	opened, err := Open(&c.binding, c.current, func(hash string) (*plan.RenderedChart, error) {
		if c.stored[hash] == nil {
			return nil, ErrLost
		}
		return c.stored[hash], nil
	})
	c.must(err)
	return opened, plan.Render(plan.RenderInput{Stack: app, Cluster: "eu", Catalog: testkit.Catalog(), Current: c.current, Renders: opened.ChartRenders})
}

// resolve says what it took for the chart to have a render, and which one that is.
func (c *cluster) resolve() string {
	opened, p := c.open()
	how := "has"
	if member := p.Members[0]; member.Unrendered {
		task := opened.TaskFor(&c.binding, member)
		var render *plan.RenderedChart
		if i := slices.IndexFunc(task.Earlier, func(entry Entry) bool { return task.CanReuse(entry, c.stored[entry.Hash]) }); i >= 0 {
			how, render = "reuses", c.stored[task.Earlier[i].Hash]
		} else {
			how, render = fmt.Sprintf("renders (upgrade %t, revision %d)", task.Upgrade, task.Revision), c.render(task)
		}
		opened.Record.With(task, render).Store(&c.binding)
		_, p = c.open()
	}
	if p.Members[0].Unrendered {
		c.t.Fatalf("the chart is still unrendered, with the record %s", c.binding.Annotations[Annotation])
	}
	return how + " " + p.Desired[0].ID.Name
}

func (c *cluster) render(task Task) *plan.RenderedChart {
	c.made++
	object := json.RawMessage(fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"r%d"}}`, c.made))
	facts := plan.RenderFacts{Upgrade: task.Upgrade, Revision: task.Revision, Secrets: c.secrets}
	render, err := plan.NewRenderedChart(app, task.Input, []json.RawMessage{object}, nil, facts, []byte("key"))
	c.must(err)
	c.stored[render.Hash()] = render
	return render
}

// becomeReady has the cluster report that it runs its current render, and has nothing of any other.
func (c *cluster) becomeReady() {
	opened, p := c.open()
	report := decide.Report{Members: []v1alpha1.MemberStatus{{Name: "db", State: v1alpha1.StateReady}}, RendersInUse: sets.New(p.Members[0].Render.Hash())}
	opened.Record.WithProgress(opened.ProgressOf(&c.binding, p, report, nil)).Store(&c.binding)
}

func (c *cluster) expect(want string) *cluster {
	c.t.Helper()
	if got := c.resolve(); got != want {
		c.t.Fatalf("the chart %s, want: %s", got, want)
	}
	return c
}

func TestAChartInstallsUntilItHasBeenReady(t *testing.T) {
	c := newCluster(t)
	c.assign(1, "a").expect("renders (upgrade false, revision 1) r1").expect("has r1")
	c.assign(2, "b").expect("renders (upgrade false, revision 1) r2").becomeReady()
	c.assign(3, "b").expect("has r2")
	c.assign(4, "c").expect("renders (upgrade true, revision 2) r3")
	c.assign(5, "d").expect("renders (upgrade true, revision 3) r4")
}

func TestARollbackUsesTheStoredRenderAndAnEditBackDoesNot(t *testing.T) {
	c := newCluster(t, "shop/password")
	c.assign(1, "a").expect("renders (upgrade false, revision 1) r1").becomeReady()
	c.assign(2, "b").expect("renders (upgrade true, revision 2) r2").becomeReady()
	c.assign(1, "a").expect("reuses r1").becomeReady()
	// As with Helm, the rollback has counted.
	c.assign(3, "b").expect("renders (upgrade true, revision 4) r3").becomeReady()
	c.assign(4, "a").expect("renders (upgrade true, revision 5) r4")
}

func TestARevisionThatWasUndoneKeepsItsRender(t *testing.T) {
	for number, want := range map[int64]string{2: "reuses r2", 4: "renders (upgrade true, revision 5) r4"} {
		c := newCluster(t)
		for _, step := range []int64{1, 2, 1, 3} {
			c.assign(step, fmt.Sprint(step)).resolve()
			c.becomeReady()
		}
		c.assign(number, "2").expect(want)
	}
}

func TestAChartThatBeginsToAdoptDuringItsInstallIsResolvedAgain(t *testing.T) {
	c := newCluster(t, "shop/password").assign(1, "a")
	c.resolve()
	c.fields = "ownership: Adopt"
	opened, p := c.assign(2, "a").open()
	task := opened.TaskFor(&c.binding, p.Members[0])
	if first := task.AsFirst(); !p.Members[0].Unrendered || task.BeforeAdoption == nil || !first.First || len(first.Earlier) > 0 {
		t.Fatal("the render for an install would be applied to the adopted release")
	}
	// With nothing to adopt, the install goes on with its render.
	c.expect("reuses r1").expect("has r1")

	installed := newCluster(t).assign(1, "a")
	installed.resolve()
	installed.becomeReady()
	installed.fields = c.fields
	installed.assign(2, "a").expect("has r1")
}

func TestNoRenderIsRetiredWhileARevisionCannotBeRead(t *testing.T) {
	c := newCluster(t).assign(1, "a")
	c.resolve()
	opened, _ := c.assign(2, "a").open()
	// The chart has been dropped, so only the revision that is missing has its objects.
	if unused := opened.ProgressOf(&c.binding, &plan.Plan{}, decide.Report{}, c.binding.Spec.Previous).Unused; unused.Len() > 0 {
		t.Errorf("retires %v", sets.List(unused))
	}
}

func TestARenderWithAPasswordThatWasNeverAppliedIsNotReused(t *testing.T) {
	for want, secrets := range map[string][]string{"reuses r1": nil, "renders (upgrade false, revision 1) r3": {"shop/password"}} {
		c := newCluster(t, secrets...)
		c.assign(1, "a").resolve()
		c.assign(2, "b").resolve()
		c.assign(1, "a").expect(want)
	}
}

func TestARequestRendersOnce(t *testing.T) {
	for key, want := range map[string]string{
		RequestKey("db"): "renders (upgrade true, revision 2) r2", RequestKey(v1alpha1.RetryAll): "renders (upgrade true, revision 2) r2",
		RequestKey("other"): "has r1", "db": "has r1", v1alpha1.RetryAll: "has r1",
	} {
		c := newCluster(t).assign(1, "a")
		c.resolve()
		c.becomeReady()
		c.binding.Spec.Retries = map[string]int64{key: 7}
		c.expect(want).expect("has " + want[len(want)-2:])
	}
}

func TestARetryOrAnEditGivesATaskAnotherKey(t *testing.T) {
	c, keys := newCluster(t), sets.New[string]()
	for i, change := range []func(){
		func() { c.assign(1, "a") },
		func() { c.assign(2, "b") },
		func() { c.binding.Spec.Retries = map[string]int64{"db": 1} },
		func() { c.binding.Spec.Retries[v1alpha1.RetryAll] = 2 },
		func() { c.binding.Spec.Retries[RequestKey("db")] = 3 },
	} {
		change()
		opened, p := c.open()
		if keys.Insert(opened.TaskFor(&c.binding, p.Members[0]).Key).Len() != i+1 {
			t.Fatalf("change %d leaves the key as it was", i)
		}
	}
}

func TestLostRendersAreReplaced(t *testing.T) {
	c := newCluster(t)
	c.assign(1, "a").resolve()
	c.becomeReady()
	c.assign(2, "b").resolve()
	clear(c.stored)
	opened, p := c.open()
	tasks := opened.InventoryTasks(p)
	if len(opened.Lost) != 2 || len(tasks) != 1 || tasks[0].Replaces != opened.Record[1].Hash {
		t.Fatalf("lost %+v, and got the tasks %+v", opened.Lost, tasks)
	}
	opened.Record.With(tasks[0], nil).Store(&c.binding)
	c.expect("renders (upgrade true, revision 2) r3")
	if opened, _ := c.open(); len(opened.Record) != 1 || len(opened.Lost) > 0 {
		t.Errorf("the record is %+v", opened.Record)
	}
}

func TestOpenFailsForWhatIsNotKnown(t *testing.T) {
	c := newCluster(t).assign(1, "a")
	c.resolve()
	if _, err := Open(&c.binding, c.current, func(string) (*plan.RenderedChart, error) { return nil, errors.New("timeout") }); err == nil {
		t.Error("a render that cannot be read now counts as lost")
	}
	c.binding.Annotations[Annotation] = "{"
	if _, err := RecordOf(&c.binding); err == nil {
		t.Error("a damaged record counts as empty")
	}
}

func TestTheRecordIsBoundedAndForgetsNoObject(t *testing.T) {
	testkit.Check(t, func(r *rapid.T) {
		c, mayHave := newCluster(t), sets.New[string]()
		readyEvery := rapid.IntRange(1, 30).Draw(r, "readyEvery")
		for number := range rapid.IntRange(1, 30).Draw(r, "edits") {
			c.assign(int64(number+1), fmt.Sprint(rapid.IntRange(0, 40).Draw(r, "value"))).resolve()
			opened, p := c.open()
			mayHave.Insert(p.Desired[0].ID.Name)
			merged, next, err := opened.Merge()
			c.must(err)
			if merged != nil {
				c.stored[merged.Hash()] = merged
				next.Store(&c.binding)
			}
			if number%readyEvery == 0 {
				c.becomeReady()
				mayHave = sets.New(p.Desired[0].ID.Name)
			}

			opened, p = c.open()
			listed := sets.New[string]()
			for _, node := range slices.Concat(p.Desired, p.Prune) {
				listed.Insert(node.ID.Name)
			}
			if !listed.Equal(mayHave) || len(opened.Record) > maxInUse+keptRevisions {
				r.Fatalf("the plan lists %v of %v, from a record of %d", sets.List(listed), sets.List(mayHave), len(opened.Record))
			}
		}
	})
}
