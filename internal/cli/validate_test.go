package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	member := func(fields string) string {
		return "{members: [{name: web, template: {apiVersion: v1, kind: Pod, metadata: {name: p}}, " + fields + "}]}"
	}
	const fault = "error: standard input: document 1: stack app: "
	for spec, want := range map[string]string{
		member("dependsOn: null"):                                    "stack app is valid\n",
		member("dependOn: [db]"):                                     fault + `member web: unknown field "spec.members[0].dependOn"`,
		member("ownership: shared"):                                  fault + "member web: spec.members[0].ownership should be one of [Exclusive Adopt Shared]",
		member("dependsOn: [db]"):                                    fault + `member web: dependsOn: there is no member "db"`,
		member("replicas: {total: '3'}"):                             fault + "spec.members.replicas.total has a value of the wrong type: use a whole number of at most 32 bits, without quotes",
		member("dependsOn: db"):                                      fault + "spec.members.dependsOn has a value of the wrong type: use a list",
		"{suspend: 'true'}":                                          fault + "spec.suspend has a value of the wrong type: use true or false, without quotes",
		"{placement: {clusterSelector: {matchLabels: {gpu: true}}}}": fault + "spec.placement.clusterSelector.matchLabels has a value of the wrong type: use a string, in quotes if it looks like a number or a boolean",
		"{removalDelay: -1m}":                                        fault + "removalDelay cannot be negative",
		"{placement: {clusterSelector: {matchExpressions: [{key: a, operator: Near}]}}}": fault + `placement: clusterSelector: "Near" is not a valid label selector operator`,
	} {
		if got := offline(t, stackHead+spec, "validate", "-f", "-"); got != want {
			t.Errorf("%s\n got %s\nwant %s", spec, got, want)
		}
	}
}

func TestValidateAcceptsTheExamples(t *testing.T) {
	files, _ := filepath.Glob("../../deploy/examples/*.yaml")
	args := []string{"validate", "--strict"}
	for _, file := range files {
		args = append(args, "-f", file)
	}
	if got, want := offline(t, "", args...), "stack "+strings.Join(strings.Fields("authority trust database mesh search blog wiki shop mail shop-team-access"), " is valid\nstack ")+" is valid\n"; got != want {
		t.Errorf("the examples gave %s", got)
	}
}

func TestValidateReportsADocumentThatIsNotQuiteAStack(t *testing.T) {
	for typo, want := range map[[2]string]string{{"FederatedStack", "federatedstack"}: "and kind FederatedStack", {"name: app", "name: App"}: "metadata.name", {"name: app", ""}: "document 1: metadata.name is required"} {
		if got := offline(t, strings.Replace(stackHead, typo[0], typo[1], 1)+"{}", "validate", "-f", "-"); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", typo[1], got)
		}
	}
	if got := offline(t, "{apiVersion: v1, kind: Pod}", "validate", "-f", "-"); got != "error: found no FederatedStack in -: to make one from plain manifests, run fedstackctl create" {
		t.Errorf("input with no stack gave %s", got)
	}
}

func TestValidatePrintsWarnings(t *testing.T) {
	const spec = `{placement: {clusters: [{name: eu}]}, members: [{name: web, template: {apiVersion: v1, kind: Pod, metadata: {name: p}},
  overrides: [{clusterName: us, target: {kind: Job}, clusterOverrides: [{op: remove, path: /a}]}]}]}`
	const prefix = "warning: standard input: document 1: stack app: member web: overrides[0] "
	const wantWarnings = prefix + "matches no cluster of the member: it is not placed in us [OverrideMatchesNoCluster]\n" +
		prefix + "matches no object: there is none of kind Job [OverrideMatchesNoObject]\n"
	for flag, want := range map[string]string{
		"--strict=false": "stack app is valid\n",
		"--strict":       "error: standard input: document 1: stack app: it has 2 warnings, and --strict allows none",
	} {
		if got, warnings := offlineWithWarnings(t, stackHead+spec, "validate", "-f", "-", flag); got != want || warnings != wantWarnings {
			t.Errorf("%s gave %s, with\n%s", flag, got, warnings)
		}
	}
}
