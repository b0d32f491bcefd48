package decide

import (
	"fmt"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/core/health"
	"fedstack.io/fedstack/internal/core/ownership"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/test/testkit"
)

// widgetCRD has one version, with the given fields in its spec.
func widgetCRD(version string, fields ...string) string {
	properties := ""
	for _, field := range fields {
		properties += field + ": {type: string}, "
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: %[1]s, served: true, schema: {openAPIV3Schema: {properties: {spec: {properties: {%[2]s}}}}}}]},
  status: {storedVersions: [%[1]s], conditions: [{type: Established, status: "True"}]}}`, version, properties)
}

func planOfOneObject(t *testing.T, template, mode string) *plan.Plan {
	t.Helper()
	revision, err := plan.Compile(testkit.Stack(t, "app", fmt.Sprintf("{members: [{name: x, ownership: %s, template: %s}]}", mode, template)), nil)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Render(plan.RenderInput{Stack: revision.Stack(), Catalog: testkit.Catalog(), Current: &plan.AssignedRevision{Content: revision}})
}

func TestAChartUsesACRDThatIsSomeoneElses(t *testing.T) {
	older, same, newer := widgetCRD("v1"), widgetCRD("v1", "size"), widgetCRD("v1", "size", "color")
	ofAStack := ownership.Status{HasOtherOwners: true, Exclusive: true, OwnerMessage: "belongs to stack other"}
	handedOver := ownership.Status{State: ownership.Owned, Claim: ownership.Claim{HandedOver: true}}
	applied := ownership.Status{State: ownership.Owned, Claim: ownership.Claim{Created: true, Hash: "earlier"}}
	for name, test := range map[string]struct {
		live  string
		owned ownership.Status
		// want has the outcomes for Exclusive and Adopt, and warning is that for Exclusive.
		want, warning string
	}{
		"Helm's or kubectl's":              {live: newer, want: "Ready adopt"},
		"Helm's, and older":                {live: older, want: "Ready adopt", warning: "(set ownership: Adopt to replace it), and lacks the chart's v1 .spec.size"},
		"another stack's":                  {live: same, owned: ofAStack, want: "Ready Ready"},
		"another stack's, and older":       {live: widgetCRD("v1beta1"), owned: ofAStack, want: "Ready Ready", warning: "stack other, so upgrade it there), and lacks the chart's v1"},
		"handed over":                      {live: older, owned: handedOver, want: "update update"},
		"handed over, and newer":           {live: newer, owned: handedOver, want: "Ready update"},
		"kept by this stack":               {live: older, owned: ownership.Status{State: ownership.PreviouslyOwned}, want: "reclaim reclaim"},
		"this stack's":                     {live: newer, owned: applied, want: "update update"},
		"this stack's, with data in a v2":  {live: widgetCRD("v2"), owned: applied, want: "Ready Ready"},
		"someone else's, and not yet used": {live: strings.Replace(same, `"True"`, `"False"`, 1), want: "Progressing adopt"},
	} {
		var got, warnings []string
		for _, mode := range []string{"Exclusive", "Adopt"} {
			p := planOfOneObject(t, same, mode)
			p.Desired[0].Policy.ChartCRD = true
			observed := Observed{Presence: Present, Live: testkit.Object(t, test.live), Ownership: test.owned}
			actions, report := Decide(p, Snapshot{Objects: map[plan.ID]Observed{p.Desired[0].ID: observed}})
			got = append(got, outcomeOf(actions, report))
			for _, warning := range report.Warnings {
				if mode == "Exclusive" {
					warnings = append(warnings, warning.Message)
				}
			}
		}
		warning := strings.Join(warnings, "; ")
		if strings.Join(got, " ") != test.want || !strings.HasSuffix(warning, test.warning) || test.warning == "" && warning != "" {
			t.Errorf("%s: got %v and %q, want %s and %q", name, got, warning, test.want, test.warning)
		}
	}

	p := planOfOneObject(t, same, "Exclusive")
	p.Desired[0].Policy.ChartCRD = true
	for presence, want := range map[Presence]Verb{Unlisted: Read, Absent: Create} {
		if got := outcomeOf(Decide(p, Snapshot{Objects: map[plan.ID]Observed{p.Desired[0].ID: {Presence: presence}}})); got != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheHealthOfASensitiveObjectQuotesNoValue(t *testing.T) {
	for sensitive, want := range map[bool]string{false: "cannot log in with hunter2", true: "cannot log in with [redacted]"} {
		p := planOfOneObject(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: x}, spec: {password: hunter2}}", "Exclusive")
		node := p.Desired[0]
		node.Policy.Sensitive = sensitive
		_, report := Decide(p, Snapshot{Objects: map[plan.ID]Observed{node.ID: {
			Presence: Present, Live: node.Object, Applied: node, Ownership: ownership.Status{State: ownership.Owned},
			Health: health.Result{Message: "cannot log in with hunter2"},
		}}})
		if !strings.HasSuffix(report.Message, want) {
			t.Errorf("got %q, want %q", report.Message, want)
		}
	}
}
