package plan

import (
	"encoding/base64"
	"slices"
	"testing"

	"fedstack.io/fedstack/internal/core/warning"
)

func TestWarningsAboutSettingsWithoutEffect(t *testing.T) {
	const patch = "clusterOverrides: [{op: add, path: /a, value: 1}]"
	web := object("web", "apps/v1", "Deployment", "spec: {template: {spec: {containers: [{name: c, image: 'nginx:1'}]}}}")
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	reference := encode("hunter2@$(fedstack.cluster.name)")
	const base64Advice = ": write it as plain text, such as in a Secret's stringData"
	for _, test := range []struct {
		name, spec string
		want       []string
	}{
		{
			name: "an ordinary stack",
			spec: "healthChecks: [{kind: Deployment, apiVersion: apps/v1, readyWhen: 'true'}], " +
				"overrides: [{target: {kind: Deployment}, " + patch + "}, {images: [{from: example.net/, to: m/}, {from: nginx, to: m/nginx}]}], " +
				members(web+", ignoreFields: [{path: /spec/replicas, target: {name: web}}]",
					object("s", "v1", "Secret", "stringData: {a: '$(fedstack.cluster.name)'}, data: {b: "+encode("plain $$(fedstack.cluster.name)")+"}")),
		},
		{
			name: "sources that were not read",
			spec: "healthChecks: [{kind: Widget, readyWhen: 'true'}], overrides: [{target: {name: x}, " + patch + "}], " +
				members("name: b, bundle: {kind: ConfigMap, names: [b]}, ownership: Shared, mergeLists: [{path: /l, key: k}], ignoreFields: [{path: /a, target: {name: x}}]"),
		},
		{
			name: "a ref and a selector have one kind",
			spec: "overrides: [{target: {kind: Secret, name: r}, " + patch + "}, {target: {kind: Role, name: x}, " + patch + "}, {target: {kind: Secret, name: x}, " + patch + "}], " +
				members("name: r, ref: {apiVersion: v1, kind: Secret, name: r}", "name: s, selector: {apiVersion: v1, kind: Role, labelSelector: {}}"),
			want: []string{"spec.overrides[2] matches no object: there is none of kind Secret named x"},
		},
		{
			name: "targets",
			spec: "overrides: [{target: {kind: deployment}, " + patch + "}, {clusterName: eu}], " +
				members(web, configMap("c")+", overrides: [{target: {name: web}, "+patch+"}], ignoreFields: [{path: /data, target: {kind: Secret}}]"),
			want: []string{
				"spec.overrides[0] matches no object: there is none of kind deployment",
				"spec.overrides[1] has no effect, because it has neither clusterOverrides nor images",
				"member c: overrides[0] matches no object: there is none named web",
				"member c: ignoreFields[0] matches no object: there is none of kind Secret",
			},
		},
		{
			name: "images",
			spec: "overrides: [{images: [{from: example.org/, to: a/}]}, {images: [{from: nginx, to: b/nginx}]}], " + members(web+
				", overrides: [{images: [{from: b/, to: c/}]}, {clusterOverrides: [{path: /spec/template/spec/containers/0/image, value: d/x}], images: [{from: d/, to: e/}]}]"),
			want: []string{"spec.overrides[0] rewrites no image: as the manifests spell them, none starts with example.org/"},
		},
		{
			name: "a merged list",
			spec: members(object("w", "example.com/v1", "Widget", "spec: {rules: []}") + ", ownership: Shared, mergeLists: [{path: /spec/rules, key: k}, {path: /spec/rule, key: k}]"),
			want: []string{"member w: mergeLists[1] matches no list: no object has the field /spec/rule"},
		},
		{
			name: "health checks",
			spec: "healthChecks: [{kind: Widget, readyWhen: 'true'}, {kind: Deployment, apiVersion: v1, readyWhen: 'true'}, {kind: Deployment, readyWhen: 'true'}, {kind: Deployment, failedWhen: 'true'}], " + members(web),
			want: []string{
				"healthChecks[0] matches no object: there is none of kind Widget",
				"healthChecks[1] matches no object: Deployment web has the apiVersion apps/v1, not v1",
				"healthChecks[3] matches no object: only the first check for an object is used, and healthChecks[2] is also for kind Deployment",
			},
		},
		{
			name: "references",
			spec: members(
				object("s", "v1", "Secret", "data: {b: "+reference+", a: "+reference+"}")+", overrides: [{clusterOverrides: [{path: /data/a, value: "+reference+"}]}]",
				object("c", "v1", "ConfigMap", "binaryData: {a: "+reference+"}, data: {b: '${fedstack.cluster.name}'}")),
			want: []string{
				"member s: overrides[0]: a $(fedstack.…) reference inside base64 is not replaced, in data.a" + base64Advice,
				"member s: Secret s: a $(fedstack.…) reference inside base64 is not replaced, in data.a, data.b" + base64Advice,
				"member c: ConfigMap c: a $(fedstack.…) reference inside base64 is not replaced, in binaryData.a" + base64Advice,
				"member c: ConfigMap c: a reference is not replaced, in data.b: write it as $(fedstack.cluster.name) or $(fedstack.cluster.labels.KEY), or an input as $(fedstack.inputs.NAME)",
			},
		},
	} {
		var got []string
		for _, entry := range mustCompile(t, "app", test.spec).ineffectiveSettingWarnings() {
			got = append(got, warning.Describe(entry))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s:\n got %q\nwant %q", test.name, got, test.want)
		}
	}
}
