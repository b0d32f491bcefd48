package plan

import (
	"fmt"
	"strings"
	"testing"

	"fedstack.io/fedstack/test/testkit"
)

func TestCompileErrors(t *testing.T) {
	template := func(content string) string { return members("name: m, template: {" + content + "}") }
	patch := func(step string) string {
		return members(configMap("m") + ", overrides: [{clusterOverrides: [{" + step + "}]}]")
	}
	hub := func(entry string) string { return "dependencies: {inKubefedCluster: [{name: x, " + entry + "}]}" }
	for spec, want := range map[string]string{
		members(configMap("a")+", dependsOn: [b]", configMap("b")+", dependsOn: [a]"):                                         "dependency cycle: a -> b -> a",
		members(configMap("a") + ", dependsOn: [db]"):                                                                         `member a: dependsOn: there is no member "db"`,
		members(configMap("a"), "name: b, template: {apiVersion: v2, kind: ConfigMap, metadata: {name: a, namespace: shop}}"): "member b: ConfigMap shop/a is already in member a",
		members("name: a", configMap("b")+", failedWhen: '1'"):                                                                "member a: set exactly one of template, ref, selector, bundle, chart and artifact; member b: failedWhen: must give a bool, not int",
		template("apiVersion: v1, metadata: {name: x}"):                                                                       "member m: template: an object has no kind",
		template("kind: Pod, metadata: {name: x}"):                                                                            "member m: template: Pod has no valid apiVersion",
		template("apiVersion: v1, kind: Pod, metadata: {generateName: x}"):                                                    "member m: template: Pod has no metadata.name, and only a hook can use generateName",
		template("apiVersion: v1, kind: Pod, metadata: {name: ../x}"):                                                         `member m: template: Pod name "../x" may not contain '/'`,
		template("apiVersion: v1, kind: Pod, metadata: {name: x, labels: {n1: 1}}"):                                           "member m: template: Pod x: metadata.labels.n1 must be a string: put it in quotes",
		template("apiVersion: v1, kind: List, items: []"):                                                                     "member m: template is an empty list",
		template("apiVersion: v1, kind: List, items: [3]"):                                                                    "member m: template: an item is not a Kubernetes object",
		template("apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {pin: 123456}"):                              "member m: template: Secret x: stringData.pin must be a string: put it in quotes",
		template("apiVersion: v1, kind: Secret, metadata: {name: x}, data: {key: 'hunter2!'}"):                                "member m: template: Secret x: data.key is not base64: encode it, or move it to stringData",
		template("apiVersion: v1, kind: Pod, metadata: {name: $(fedstack.cluster.name)}"):                                     "member m: template: Pod $(fedstack.cluster.name): a per-cluster value cannot be used in an object's group, kind, namespace or name",
		patch("path: /a, value: $(fedstack.cluster.nmae)"):                                                                    "member m: overrides[0]: a per-cluster value must be $(fedstack.cluster.name) or $(fedstack.cluster.labels.KEY), and an input $(fedstack.inputs.NAME); write $$(fedstack. for the literal text",
		template("apiVersion: v1, kind: Pod, metadata: {name: x, annotations: {argocd.argoproj.io/sync-wave: soon}}"):         `member m: template: Pod x: annotation argocd.argoproj.io/sync-wave: "soon" is not a whole number`,
		"healthChecks: [{kind: Pod, readyWhen: '1'}]":                                                                         "healthChecks[0]: readyWhen: must give a bool, not int",
		patch("path: /a~2, value: 1"):                                                                                         "member m: overrides[0]: replace /a~2: path is not a JSON pointer",
		patch("op: add, path: /a"):                                                                                            "member m: overrides[0]: add /a: a value is required",
		hub("kind: Deployment"):                                                                                               "dependencies.inKubefedCluster[0]: kind must be FederatedStack or a KubeFed Federated<Kind>; to wait for a Deployment, use inTargetCluster",
		hub("kind: FederatedSecret, member: m"):                                                                               "dependencies.inKubefedCluster[0]: member can be set only when kind is FederatedStack",
	} {
		if _, err := Compile(testkit.Stack(t, "app", "{"+spec+"}"), nil); err == nil || err.Error() != want {
			t.Errorf("%s\n got %v\nwant %s", spec, err, want)
		}
	}
}

func TestCompileErrorsDoNotQuoteSecretAnnotations(t *testing.T) {
	for _, annotation := range []string{waveAnnotation, dependsOnAnnotation} {
		spec := fmt.Sprintf(`members: [{name: m, template: {apiVersion: v1, kind: Secret, metadata: {name: x, annotations: {%s: 'a"hunter2'}}}}]`, annotation)
		if _, err := Compile(testkit.Stack(t, "app", spec), nil); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), annotation) {
			t.Errorf("got %v", err)
		}
	}
}

func TestRevisionsShareTheObjectsThatAnEditLeavesAlone(t *testing.T) {
	before, after := mustCompile(t, "app", members(configMap("kept"))), mustCompile(t, "app", members(configMap("kept"), configMap("added")))
	encoded, err := after.Encode()
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := DecodeRevision(encoded)
	if err != nil {
		t.Fatal(err)
	}
	for _, revision := range []*Revision{after, decoded} {
		first, kept := before.members[0], revision.members[0]
		if kept.contents[0].Object != first.contents[0].Object || &kept.storedMember.Objects[0][0] != &first.Objects[0][0] {
			t.Error("an equal object is in memory twice")
		}
	}
}
