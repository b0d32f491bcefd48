package plan

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"fedstack.io/fedstack/test/testkit"
)

// annotatedMember returns a member with one object of a kind in the core group, named x unless metadata says otherwise.
func annotatedMember(member, kind, annotations string) string {
	return fmt.Sprintf("name: %s, template: {apiVersion: v1, kind: %s, metadata: {name: x, annotations: {%s}}}", member, kind, annotations)
}

func warningReasons(revision *Revision) string {
	var reasons []string
	for _, warning := range revision.warnings {
		reasons = append(reasons, warning.Reason)
	}
	return strings.Join(reasons, " ")
}

func TestHowHookAnnotationsAreRead(t *testing.T) {
	const helm, argo = "helm.sh/hook: ", "argocd.argoproj.io/hook: "
	for annotations, test := range map[string]struct {
		want     *Hook
		leftOut  bool
		warnings string
	}{
		helm + "''":                           {},
		helm + "crd-install":                  {},
		"helm.sh/hook-weight: x":              {},
		helm + "' Pre-Install, post-upgrade'": {want: &Hook{Events: []HookEvent{PreInstall, PostUpgrade}}},
		helm + "'pre-install,test', helm.sh/hook-weight: '-5', helm.sh/hook-delete-policy: 'before-hook-creation, hook-failed'": {
			want: &Hook{Events: []HookEvent{PreInstall}, Weight: -5, Replace: true, DeleteOnFailure: true},
		},
		helm + "test, " + argo + "PostSync, helm.sh/hook-weight: '1', argocd.argoproj.io/sync-wave: '2', " +
			"helm.sh/hook-delete-policy: hook-failed, argocd.argoproj.io/hook-delete-policy: HookSucceeded": {
			want: &Hook{Events: []HookEvent{PostSync}, Argo: true, Weight: 2, DeleteOnSuccess: true},
		},
		helm + "pre-install, helm.sh/hook-weight: first, helm.sh/hook-delete-policy: never": {
			want: &Hook{Events: []HookEvent{PreInstall}}, warnings: "InvalidHookAnnotation InvalidHookAnnotation",
		},
		helm + "'pre-install,pre-delete'":      {want: &Hook{Events: []HookEvent{PreInstall}}, warnings: "DeleteHookSkipped"},
		helm + "post-delete":                   {leftOut: true, warnings: "DeleteHookSkipped"},
		argo + "PostDelete":                    {leftOut: true, warnings: "DeleteHookSkipped"},
		helm + "test-success":                  {leftOut: true, warnings: "HookLeftOut"},
		argo + "SyncFail":                      {leftOut: true, warnings: "HookLeftOut"},
		argo + "Skip, " + helm + "pre-install": {leftOut: true, warnings: "HookLeftOut"},
		helm + "PreSync":                       {leftOut: true, warnings: "InvalidHookAnnotation HookLeftOut"},
	} {
		revision := mustCompile(t, "app", members(annotatedMember("m", "ConfigMap", annotations)))
		contents := revision.members[0].contents
		if len(contents) == 0 != test.leftOut || warningReasons(revision) != test.warnings || len(contents) > 0 && !reflect.DeepEqual(contents[0].Hook, test.want) {
			t.Errorf("%s: got %+v, with the warnings %q", annotations, contents, warningReasons(revision))
		}
		if legacy := withLegacyRules(t, revision); len(legacy.members[0].contents) != 1 || legacy.hasHooks || len(legacy.warnings) > 0 {
			t.Errorf("%s: legacy rules read the annotations", annotations)
		}
	}
}

func TestKeepAnnotationsTakeEffectUnderAnyRules(t *testing.T) {
	for metadata, want := range map[string]Removal{
		"annotations: {helm.sh/resource-policy: ' Keep'}":                            Keep,
		"annotations: {argocd.argoproj.io/sync-options: 'Replace=true,Prune=false'}": Keep,
		"annotations: {argocd.argoproj.io/sync-options: Delete=false}":               Keep,
		"annotations: {argocd.argoproj.io/sync-options: Prune=confirm}":              Keep,
		"annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}":                 Keep,
		"labels: {kustomize.toolkit.fluxcd.io/prune: disabled}":                      Keep,
		"annotations: {cli-utils.sigs.k8s.io/on-remove: keep}":                       Keep,
		"annotations: {client.lifecycle.config.k8s.io/deletion: detach}":             Keep,
		"annotations: {argocd.argoproj.io/sync-options: PruneLast=false}":            Delete,
		"annotations: {kustomize.toolkit.fluxcd.io/prune: enabled}":                  Delete,
	} {
		revision := mustCompile(t, "app", members("name: m, onRemoval: Delete, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: x, "+metadata+"}}"))
		merged, err := MergeRevisions("eu", []AssignedRevision{{Content: revision}})
		if err != nil {
			t.Fatal(err)
		}
		for _, content := range []*Revision{revision, withLegacyRules(t, revision), merged} {
			if got := teardownOf(AssignedRevision{Content: content}).Prune[0].Policy.Removal; got != want {
				t.Errorf("%s: got %d, want %d", metadata, got, want)
			}
		}
	}
}

func TestGeneratedNamesAreStableAndDistinct(t *testing.T) {
	hook := func(member, prefix string) string {
		return fmt.Sprintf("name: %s, template: {apiVersion: batch/v1, kind: Job, metadata: {generateName: %s, annotations: {argocd.argoproj.io/hook: PreSync}}}", member, prefix)
	}
	spec := members(hook("a", "migrate-"), hook("b", "migrate-"), hook("c", strings.Repeat("x", 100)))
	first := render(t, "app", spec).Desired
	if len(first) != 3 || !strings.HasPrefix(first[0].ID.Name, "migrate-") || len(first[2].ID.Name) != 63 {
		t.Errorf("got %s", names(first))
	}
	if later := render(t, "app", "onRemoval: Keep, "+spec).Desired; names(later) != names(first) {
		t.Errorf("another revision has %s, not %s", names(later), names(first))
	}
	if other := render(t, "other", spec).Desired; other[0].ID == first[0].ID {
		t.Errorf("two stacks have %s", other[0].ID)
	}
}

func TestWhichDependsOnEntriesContradictHooks(t *testing.T) {
	const pre, post = "helm.sh/hook: pre-upgrade", "helm.sh/hook: post-install"
	for _, test := range []struct {
		dependent, kind, target string
		ignored                 bool
	}{
		{pre, "Secret", "", true},
		{"", "Secret", post, true},
		{pre, "Secret", pre + ", helm.sh/hook-weight: '1'", true},
		{"", "Secret", pre, false},
		{post, "Secret", "", false},
		{pre, "Secret", post, false},
		{pre, "Namespace", "", false},
		{"argocd.argoproj.io/hook: PreSync", "Secret", "argocd.argoproj.io/hook: PreSync", false},
	} {
		revision := mustCompile(t, "app", members(annotatedMember("a", "ConfigMap", test.dependent)+", dependsOn: [b]", annotatedMember("b", test.kind, test.target)))
		if got := warningReasons(revision) == ReasonDependsOnIgnored; got != test.ignored {
			t.Errorf("%+v: got %v", test, revision.warnings)
		}
	}
}

func TestWhenAnObjectMayBeListedTwice(t *testing.T) {
	const (
		pre, eu, us = "helm.sh/hook: pre-install", ", placement: {clusters: [{name: eu}]}", ", placement: {clusters: [{name: us}]}"
		large       = ", placement: {clusterSelector: {matchLabels: {size: large}}}"
	)
	for name, test := range map[string]struct {
		first, second string
		allowed       bool
	}{
		"a hook and an ordinary object": {annotatedMember("a", "Secret", pre), annotatedMember("b", "Secret", ""), true},
		"a Pod that is both":            {annotatedMember("a", "Pod", pre), annotatedMember("b", "Pod", ""), false},
		"hooks for different events":    {annotatedMember("a", "Pod", pre), annotatedMember("b", "Pod", "helm.sh/hook: pre-upgrade"), true},
		"hooks for one phase":           {annotatedMember("a", "Pod", pre), annotatedMember("b", "Pod", "argocd.argoproj.io/hook: PreSync"), false},
		"in different clusters":         {annotatedMember("a", "Secret", "") + eu, annotatedMember("b", "Secret", "") + us, true},
		"depending on labels":           {annotatedMember("a", "Secret", "") + eu, annotatedMember("b", "Secret", "") + large, true},
		"in one cluster":                {annotatedMember("a", "Secret", "") + eu, annotatedMember("b", "Secret", "") + eu, false},
		"once everywhere":               {annotatedMember("a", "Secret", ""), annotatedMember("b", "Secret", "") + us, false},
	} {
		revision, err := Compile(testkit.Stack(t, "app", members(test.first, test.second)), nil)
		if err == nil {
			_, err = revision.Outline()
		}
		if err == nil != test.allowed {
			t.Errorf("%s: got %v", name, err)
		}
	}

	both := render(t, "app", members(annotatedMember("a", "Secret", "")+eu, annotatedMember("b", "Secret", "")+large))
	if got, want := both.RenderErrors["b"], "Secret shop/x is already in member a"; got != want {
		t.Errorf("a cluster that gets both members has the error %q", got)
	}
}

// compileWithArtifact compiles some members, and an artifact named pack with one Secret.
func compileWithArtifact(t *testing.T, annotations, fields string, others ...string) (*Revision, error) {
	t.Helper()
	secret := testkit.Object(t, "{apiVersion: v1, kind: Secret, metadata: {name: x, annotations: {"+annotations+"}}}")
	spec := members(append(others, "name: pack, artifact: {url: 'oci://example.com/pack'}, "+fields)...)
	return Compile(testkit.Stack(t, "app", spec), SourceObjects{"pack": {secret.Object}})
}

func TestWhichDependsOnEntriesBetweenGroupsContradictHooks(t *testing.T) {
	const pre, post = "helm.sh/hook: pre-install", "helm.sh/hook: post-install"
	// The member high depends on the artifact, which depends on low.
	for _, test := range []struct {
		low, artifact, high string
		ignored             bool
	}{
		{"", pre, pre, false},
		{pre, post, "", false},
		{pre, "", pre + ", helm.sh/hook-weight: '1'", false},
		{pre, "", pre + ", helm.sh/hook-weight: '-1'", true},
		{post, "", "", true},
	} {
		revision, err := compileWithArtifact(t, test.artifact, "dependsOn: [low]",
			annotatedMember("low", "ConfigMap", test.low), annotatedMember("high", "ServiceAccount", test.high)+", dependsOn: [pack]")
		if err != nil {
			t.Fatal(err)
		}
		if got := warningReasons(revision) == ReasonDependsOnIgnored; got != test.ignored {
			t.Errorf("%+v: got %v", test, revision.warnings)
		}
	}
}

func TestTwoGroupsCannotShareAHook(t *testing.T) {
	_, err := compileWithArtifact(t, "helm.sh/hook: pre-install", "", annotatedMember("a", "Secret", ""))
	if err == nil || !strings.Contains(err.Error(), "is already in member a") {
		t.Errorf("got %v", err)
	}
}
