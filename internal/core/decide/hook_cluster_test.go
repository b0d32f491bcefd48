package decide

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/test/testkit"
)

// hookCluster carries out decisions on objects in memory. Like a controller that restarts before each decision, it
// remembers only what the binding stores.
//
// The image of a workload says how it does: "fails" and "hangs" do that, and any other succeeds.
type hookCluster struct {
	t       *testing.T
	objects map[plan.ID]*unstructured.Unstructured
	binding v1alpha1.StackBinding
	input   plan.RenderInput
	plan    *plan.Plan
	// snapshot has what a test adds to each decision.
	snapshot Snapshot
	number   int64
	report   Report
	// writes has +NAME for a create, ~NAME for an update, -NAME for a delete and =NAME for a change of owner.
	writes        []string
	uids, renders int
	// hookWrites counts the writes of the hook record.
	hookWrites int
	// stackFields are added to each spec.
	stackFields string
	// forgets has the inventory drop what each report does not use, as the hub does.
	forgets bool
	// rendersFail leaves the charts unrendered that have no render yet.
	rendersFail bool
}

var hookOwner = ownership.Claimant{Hub: "hub", Owner: plan.StackOwner(types.NamespacedName{Namespace: "shop", Name: "app"})}

func newHookCluster(t *testing.T) *hookCluster {
	t.Helper()
	return &hookCluster{
		t: t, objects: map[plan.ID]*unstructured.Unstructured{}, binding: v1alpha1.StackBinding{Status: v1alpha1.StackBindingStatus{Installing: true}},
		input: plan.RenderInput{Stack: hookOwner.Owner.NamespacedName, Catalog: testkit.Catalog()},
	}
}

// manifest makes an object from "KIND NAME IMAGE KEY=VALUE...". The keys are those of hookAnnotations.
func manifest(short string) string {
	words := strings.Fields(short)
	var annotations []string
	for _, word := range words[3:] {
		key, value, _ := strings.Cut(word, "=")
		annotations = append(annotations, fmt.Sprintf("%s: '%s'", hookAnnotations[key], value))
	}
	nameField := "name"
	if strings.HasSuffix(words[1], "-") {
		nameField = "generateName"
	}
	pod := fmt.Sprintf("spec: {containers: [{image: '%s'}]}", words[2])
	if words[2] == "mounts" {
		pod = "spec: {containers: [], volumes: [{persistentVolumeClaim: {claimName: data}}]}"
	}
	if config, uses := strings.CutPrefix(words[2], "uses-"); uses {
		pod = "spec: {containers: [], volumes: [{configMap: {name: " + config + "}}]}"
	}
	rest := map[string]string{
		"Job": "apiVersion: batch/v1, spec: {template: {" + pod + "}}", "Deployment": "apiVersion: apps/v1, spec: {template: {" + pod + "}}",
		"Pod": "apiVersion: v1, " + pod, "ConfigMap": "apiVersion: v1, data: {value: '" + words[2] + "'}", "Namespace": "apiVersion: v1",
		"Widget": "apiVersion: example.com/v1", "ValidatingWebhookConfiguration": "apiVersion: admissionregistration.k8s.io/v1",
		"CustomResourceDefinition": "apiVersion: apiextensions.k8s.io/v1, spec: {group: example.com, names: {kind: Widget}, versions: [{name: '" + words[2] + "'}]}",
	}[words[0]]
	return fmt.Sprintf("{kind: %s, metadata: {%s: %s, annotations: {%s}}, %s}", words[0], nameField, words[1], strings.Join(annotations, ", "), rest)
}

var hookAnnotations = map[string]string{
	"helm": "helm.sh/hook", "weight": "helm.sh/hook-weight", "policy": "helm.sh/hook-delete-policy", "resource": "helm.sh/resource-policy",
	"argo": "argocd.argoproj.io/hook", "wave": "argocd.argoproj.io/sync-wave", "argoPolicy": "argocd.argoproj.io/hook-delete-policy",
}

// compile takes members as "SHORT MANIFEST", which are named m0, m1 and so on, or as "TYPE NAME: SHORT MANIFEST; ...".
// TYPE is chart, artifact or bundle. Either form may end in "| FIELDS".
func (c *hookCluster) compile(members []string) plan.AssignedRevision {
	c.t.Helper()
	entries, sources, packages := make([]string, len(members)), plan.SourceObjects{}, map[string]plan.Package{}
	for i, member := range members {
		short, fields, _ := strings.Cut(member, "|")
		head, list, named := strings.Cut(short, ":")
		if !named {
			entries[i] = fmt.Sprintf("{name: m%d, template: %s, %s}", i, manifest(short), fields)
			continue
		}
		source, name, _ := strings.Cut(head, " ")
		switch source {
		case "chart":
			// The release has the first letter of the name, so that a test can rename the member.
			packages[name] = plan.Package{Origin: plan.Origin{Name: name[:1]}, Archive: []byte(strings.TrimSpace(list))}
			source = "chart: {url: 'oci://example.com/" + name[:1] + "'}"
		case "artifact":
			sources[name], source = c.objectsOf(list), "artifact: {url: 'oci://example.com/"+name[:1]+"'}"
		default:
			sources[name], source = c.objectsOf(list), "bundle: {kind: ConfigMap, names: [files]}"
		}
		entries[i] = fmt.Sprintf("{name: %s, %s, %s}", name, source, fields)
	}
	revision, err := plan.CompileWith(testkit.Stack(c.t, "app", "{"+c.stackFields+"members: ["+strings.Join(entries, ", ")+"]}"), plan.Sources{Objects: sources, Packages: packages})
	if err != nil {
		c.t.Fatal(err)
	}
	c.number++
	return plan.AssignedRevision{Assignment: v1alpha1.Assignment{Revision: revision.Hash, Number: c.number}, Content: revision}
}

func (c *hookCluster) objectsOf(list string) (objects []tree.Map) {
	for short := range strings.SplitSeq(list, ";") {
		objects = append(objects, testkit.Object(c.t, manifest(short)).Object)
	}
	return objects
}

// assign gives the cluster a revision, or has it emptied.
func (c *hookCluster) assign(next *plan.AssignedRevision) {
	c.t.Helper()
	if current := c.input.Current; current != nil {
		c.input.Previous = slices.Insert(c.input.Previous, 0, *current)
	}
	c.input.Current = next
	c.replan()
}

func (c *hookCluster) replan() {
	c.t.Helper()
	if c.plan = plan.Render(c.input); len(c.plan.RenderErrors) > 0 {
		c.t.Fatal(c.plan.RenderErrors)
	}
}

// renderAll renders those of some members that are unrendered. A chart's archive is the list of its objects.
func (c *hookCluster) renderAll(members []*plan.Member) {
	c.t.Helper()
	for _, member := range members {
		if member.Unrendered {
			c.render(member, string(member.Chart.Archive))
		}
	}
}

// render gives a chart a new render, with a list of objects.
func (c *hookCluster) render(member *plan.Member, list string) {
	c.t.Helper()
	var objects []json.RawMessage
	for _, object := range c.objectsOf(list) {
		encoded, err := json.Marshal(object)
		if err != nil {
			c.t.Fatal(err)
		}
		objects = append(objects, encoded)
	}
	c.renders++
	render, err := plan.NewRenderedChart(c.input.Stack, *member.Chart, objects, nil, plan.RenderFacts{Revision: c.renders}, []byte("key"))
	if err != nil {
		c.t.Fatal(err)
	}
	c.input.Renders.InUse = slices.Insert(c.input.Renders.InUse, 0, render)
	c.replan()
}

// forget drops the assignments and the renders that neither the last report nor the current assignment uses.
func (c *hookCluster) forget() (changed bool) {
	before := len(c.input.Previous) + len(c.input.Renders.InUse)
	c.input.Previous = slices.DeleteFunc(c.input.Previous, func(assigned plan.AssignedRevision) bool {
		return !assigned.Skipped && !c.report.InUse.Has(plan.AssignmentID(assigned.Assignment))
	})
	c.input.Renders.InUse = slices.DeleteFunc(c.input.Renders.InUse, func(render *plan.RenderedChart) bool {
		return !c.report.RendersInUse.Has(render.Hash()) && !slices.ContainsFunc(c.plan.Members, func(member *plan.Member) bool { return member.Render == render })
	})
	if changed = len(c.input.Previous)+len(c.input.Renders.InUse) < before; changed {
		c.replan()
	}
	return changed
}

func (c *hookCluster) apply(members ...string) string {
	c.t.Helper()
	c.assign(new(c.compile(members)))
	return c.settle()
}

func (c *hookCluster) remove() string {
	c.t.Helper()
	c.assign(nil)
	return c.settle()
}

// settle decides until nothing changes, and returns the writes since the last call.
func (c *hookCluster) settle() string {
	c.t.Helper()
	for steps := 0; c.step(); steps++ {
		if steps > 200 {
			c.t.Fatalf("the cluster does not settle: %v", c.writes)
		}
	}
	writes := strings.Join(c.writes, " ")
	c.writes = nil
	return writes
}

func (c *hookCluster) step() (changed bool) {
	c.t.Helper()
	snapshot := c.observe()
	var actions []Action
	actions, c.report = Decide(c.plan, snapshot)
	changed = c.runWorkloads()
	for _, action := range actions {
		c.execute(action)
	}
	c.report.Record(&c.binding, c.plan, snapshot.JobRuns, snapshot.Hooks.HookRecord)
	c.binding.Status.Installing = c.binding.Status.Installing && c.report.State != v1alpha1.StateReady
	if c.report.Hooks != nil {
		c.hookWrites++
	}
	if len(c.report.Renderable) > 0 && !c.rendersFail {
		c.renderAll(c.report.Renderable)
		return true
	}
	if c.forgets && len(actions) == 0 && !c.report.NeedsRecording() && !c.plan.Leaving {
		changed = c.forget() || changed
	}
	return changed || len(actions) > 0 || c.report.NeedsRecording()
}

func (c *hookCluster) observe() Snapshot {
	c.t.Helper()
	snapshot := c.snapshot
	var runsErr, hooksErr error
	snapshot.JobRuns, runsErr = JobRunsOf(&c.binding)
	if snapshot.Hooks, hooksErr = HookStateOf(&c.binding); runsErr != nil || hooksErr != nil {
		c.t.Fatal(runsErr, hooksErr)
	}
	snapshot.Objects = map[plan.ID]Observed{}
	for _, node := range slices.Concat(c.plan.Desired, c.plan.Prune) {
		observed := Observed{Presence: Absent}
		if live := c.objects[node.ID]; live != nil {
			observed = Observed{Presence: Present, Live: live.DeepCopy(), Ownership: ownership.StatusOf(live, hookOwner), Health: health.Result{State: health.Ready}}
			if observed.Ownership.State == ownership.Owned {
				observed.Applied = node.Version(observed.Ownership.Claim.Hash)
			}
			if imageOf(live) == "hangs" {
				observed.Health = health.Result{State: health.NotReady, Message: "is not ready"}
			}
		}
		snapshot.Objects[node.ID] = observed
	}
	return snapshot
}

func imageOf(object *unstructured.Unstructured) string {
	containers := slices.Concat(tree.Objects(object.Object, "spec", "containers"), tree.Objects(object.Object, "spec", "template", "spec", "containers"))
	if len(containers) == 0 {
		return ""
	}
	return tree.String(containers[0], "image")
}

func (c *hookCluster) runWorkloads() (changed bool) {
	for id, live := range c.objects {
		if id.GroupKind == plan.CRDKind && live.Object["status"] == nil {
			live.Object["status"], changed = tree.Map{"conditions": []any{tree.Map{"type": "Established", "status": "True"}}}, true
		}
		if !plan.RunsToCompletion(id.GroupKind) || live.Object["status"] != nil || imageOf(live) == "hangs" {
			continue
		}
		phase, condition := "Succeeded", "Complete"
		if imageOf(live) == "fails" {
			phase, condition = "Failed", "Failed"
		}
		live.Object["status"], changed = tree.Map{"phase": phase, "conditions": []any{tree.Map{"type": condition, "status": "True"}}}, true
	}
	return changed
}

func (c *hookCluster) execute(action Action) {
	c.t.Helper()
	id, live := action.Node.ID, c.objects[action.Node.ID]
	log := func(symbol string) { c.writes = append(c.writes, symbol+strings.Split(id.Name, "-")[0]) }
	apply := ownership.Apply{Claimant: hookOwner, Node: action.Node, Live: live, AddJobFinalizer: action.AddJobFinalizer}
	switch action.Verb {
	case Create:
		c.uids++
		c.objects[id] = apply.Object().DeepCopy()
		c.objects[id].SetUID(types.UID(fmt.Sprint(c.uids)))
		log("+")
	case Update, Adopt:
		c.objects[id] = apply.Object().DeepCopy()
		log("~")
	case Delete:
		delete(c.objects, id)
		log("-")
	case Keep, HandOver:
		live.SetAnnotations(nil)
		live.SetLabels(nil)
		log("=")
	case ReleaseJob:
		live.SetFinalizers(nil)
	default:
		c.t.Fatalf("unexpected %s of %s", action.Verb, id)
	}
}

// put adds an object that the stack does not own.
func (c *hookCluster) put(short string) {
	object := testkit.Object(c.t, manifest(short))
	object.SetNamespace("shop")
	c.objects[plan.IDOf(object)] = object
}

func (c *hookCluster) delete(name string) {
	maps.DeleteFunc(c.objects, func(id plan.ID, _ *unstructured.Unstructured) bool { return id.Name == name })
}

func (c *hookCluster) expect(writes, want string, state v1alpha1.State, message ...string) {
	c.t.Helper()
	lacks := func(part string) bool { return !strings.Contains(c.report.Message, part) }
	if writes != want || c.report.State != state || slices.ContainsFunc(message, lacks) {
		c.t.Errorf("got %q, %s: %s\nwant %q, %s: %q", writes, c.report.State, c.report.Message, want, state, message)
	}
}

// expectRemoved ignores the order of the writes in the last argument.
func (c *hookCluster) expectRemoved(writes, inOrder, inAnyOrder string) {
	c.t.Helper()
	rest, found := strings.CutPrefix(writes, inOrder)
	if got := strings.Join(slices.Sorted(strings.FieldsSeq(rest)), " "); !found || got != inAnyOrder || !c.report.Pruned {
		c.t.Errorf("got %q, pruned %t: %s\nwant %q and then %q", writes, c.report.Pruned, c.report.Message, inOrder, inAnyOrder)
	}
}
