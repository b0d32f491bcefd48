package plan

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
	"fedstack.io/fedstack/test/testkit"
)

const (
	reference = "$(fedstack.inputs.in)"
	outputOut = ", outputs: [{name: out, value: self.data.value}]"
	inputIn   = ", inputs: [{name: in, member: source, output: out}]"
)

func TestMistakesInOutputsAndInputsAreNamed(t *testing.T) {
	source, secret := configMap("source")+outputOut, object("source", "v1", "Secret", "")+outputOut
	reading := func(kind, fields string) string { return object("m", "v1", kind, fields) + inputIn }
	input := func(fields string) string {
		return members(source, configMap("m")+", inputs: [{name: in, "+fields+"}]")
	}
	hook := func(name, event string) string {
		return fmt.Sprintf("name: %[1]s, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, annotations: {helm.sh/hook: %s}}}", name, event)
	}
	const (
		two       = "name: m, template: {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod, metadata: {name: a}}, {apiVersion: v1, kind: Pod, metadata: {name: b}}]}"
		sensitive = "input in is sensitive"
	)
	for spec, want := range map[string]string{
		input("member: db, output: out"):                                                    `member m: input in: there is no member "db"`,
		input("member: source, output: other"):                                              `member m: input in: member source has no output "other"`,
		input("member: source, output: out, value: 'self +'"):                               "member m: input in: value: at 1:7",
		input("member: source, output: out, namespace: other"):                              "member m: input in: set stack too",
		members(configMap("m") + ", outputs: [{name: out, value: other}]"):                  "member m: output out: value: at 1:1: undeclared reference",
		members(two + outputOut):                                                            "member m: output out: set target to one of the member's objects",
		members(two + ", outputs: [{name: o, value: '1', target: {name: c}}]"):              "member m: output o: target matches none",
		members(source+inputIn, configMap("m")):                                             "dependency cycle: source -> source",
		members(object("m", "v1", "ConfigMap", "data: {a: "+reference+"}")):                 "member m: ConfigMap m: the member has no input in",
		members(source, configMap(reference)+inputIn):                                       "input in cannot be used in an object's apiVersion, kind, namespace or name",
		members(secret, reading("ConfigMap", "data: {a: "+reference+"}")):                   "member m: ConfigMap m: " + sensitive,
		members(secret, reading("Secret", "type: "+reference)):                              sensitive,
		members(secret, reading("Secret", "stringData: {"+reference+": a}")):                sensitive,
		members(hook("source", "post-install")+outputOut, hook("m", "pre-install")+inputIn): "member m: input in: the order of hooks",
		members(secret, reading("ConfigMap", "")+", overrides: [{clusterOverrides: [{op: add, path: /data, value: {a: "+reference+"}}]}]"): "overrides[0]: " + sensitive,
		members(source) + ", overrides: [{target: {kind: Pod}, images: [{from: a, to: " + reference + "}]}]":                               "spec.overrides[0]: no member has an input in",
	} {
		if _, err := Compile(testkit.Stack(t, "app", "{"+spec+"}"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", spec, err, want)
		}
	}
}

func TestInputsAreCheckedAgainstAnotherStack(t *testing.T) {
	producer := mustCompile(t, "db", members(configMap("plain")+outputOut, object("secret", "v1", "Secret", "")+outputOut))
	for _, test := range []struct{ namespace, member, want string }{
		{"shop", "plain", ""},
		{"shop", "other", `member m: input in: stack shop/db: there is no member "other"`},
		{"shop", "secret", "input in is sensitive"},
		{"blog", "plain", "lacks blog in its exportTo"},
	} {
		stack := testkit.Stack(t, "app", "{"+members(object("m", "v1", "ConfigMap", "data: {a: "+reference+"}")+
			", inputs: [{name: in, namespace: shop, stack: db, output: out, member: "+test.member+"}]")+"}")
		stack.Namespace = test.namespace
		consumer, err := Compile(stack, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := consumer.ValidateInputsFrom(producer); (err == nil) != (test.want == "") || !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

// substitute returns a document with the value of the input "in".
func substitute(t *testing.T, document tree.Map, value tree.Value, forChart bool) (string, error) {
	t.Helper()
	replacing := substitution{cluster: scheduler.Cluster{Name: "eu"}, inputs: map[string]InputValue{"in": {Value: value}}, forChart: forChart}
	encoded, err := replacing.inJSON(encodeValues(document))
	return string(encoded), err
}

func TestWhatAReferenceBecomes(t *testing.T) {
	for _, test := range []struct {
		text     string
		value    tree.Value
		forChart bool
		want     string
	}{
		{text: reference, value: int64(3), want: `{"a":3}`},
		{text: reference, value: "3", want: `{"a":"3"}`},
		{text: reference, value: []tree.Value{true}, want: `{"a":[true]}`},
		{text: ":" + reference, value: int64(3), want: `{"a":":3"}`},
		{text: reference + reference, value: tree.Map{"b": nil}, want: `{"a":"{\"b\":null}{\"b\":null}"}`},
		{text: "$(fedstack.cluster.name)-" + reference, value: "$(fedstack.cluster.name)", want: `{"a":"eu-$(fedstack.cluster.name)"}`},
		{text: "$" + reference, value: "x", want: `{"a":"` + reference + `"}`},
		{text: reference, value: "{{ fail }}", want: `{"a":"{{ fail }}"}`},
		{text: "{{ .Release.Name }}-" + reference, value: "x", forChart: true, want: `{"a":"{{ .Release.Name }}-x"}`},
		{text: reference, value: "{{ fail }}", forChart: true, want: "input in contains {{"},
		{text: reference, value: []tree.Value{"{{"}, forChart: true, want: "input in contains {{"},
		{text: "{" + reference, value: "{ fail }}", forChart: true, want: "input in contains {{"},
		{text: strings.Repeat(reference, 4), value: strings.Repeat("x", 1<<20), want: "input in makes it too large"},
	} {
		got, err := substitute(t, tree.Map{"a": test.text}, test.value, test.forChart)
		if err == nil && got != test.want || err != nil && !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%s with %.40v gives %.80s (%v), want %s", test.text, test.value, got, err, test.want)
		}
	}
}

func TestAnyTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{`"`, `\`, "\n", "\x00", "$", "$$", "(", ")", "$1", reference, "$(fedstack.", ": ", "}", ",", "<", "é", "\u2028"}
	for range 500 {
		var value string
		for range random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		got, err := substitute(t, tree.Map{"whole": reference, "part": "[" + reference + "]", "map": tree.Map{reference: ""}}, value, false)
		if want := encodeValues(tree.Map{"whole": value, "part": "[" + value + "]", "map": tree.Map{value: ""}}); got != string(want) {
			t.Fatalf("%q gives %s (%v)", value, got, err)
		}
	}
}

// planWithValue renders a consumer of the input "in".
func planWithValue(t *testing.T, consumer string, content ValueContent) *Plan {
	t.Helper()
	revision := mustCompile(t, "app", members(configMap("source")+outputOut, consumer+inputIn))
	values := &ValueSet{ByKey: map[string]*Value{revision.member("m").inputs[0].Key: NewValue(shopApp, content)}}
	return Render(RenderInput{Stack: shopApp, Catalog: testkit.Catalog(), Current: &AssignedRevision{Content: revision}, Values: []*ValueSet{values}})
}

func TestTheHashOfAnObjectWithASensitiveValueIsKeyed(t *testing.T) {
	hashWith := func(key string) string {
		content := ValueContent{Sources: []ClusterValue{{Value: json.RawMessage(`"hunter2"`)}}, Key: []byte(key)}
		p := planWithValue(t, object("m", "v1", "Secret", "stringData: {a: "+reference+"}"), content)
		node := p.Node(ID{GroupKind: SecretKind, Namespace: "shop", Name: "m"})
		if node.LacksInputs() {
			t.Fatal("the Secret did not get the value")
		}
		return node.Hash
	}
	if first := hashWith("key"); first != hashWith("key") || first == hashWith("other") {
		t.Error("the hash does not depend on the key alone")
	}
}

func TestOnlyWhatCanChangeAnOutputChangesItsDigest(t *testing.T) {
	digest := func(upstream, own, expression, unrelated string) string {
		return mustCompile(t, "app", members(
			object("upstream", "v1", "ConfigMap", "data: {a: "+upstream+"}"), object("unrelated", "v1", "ConfigMap", "data: {a: "+unrelated+"}"),
			object("source", "v1", "ConfigMap", "data: {a: "+own+"}")+", dependsOn: [upstream], outputs: [{name: out, value: self."+expression+"}]",
		)).OutputDigest(OutputName{Member: "source", Name: "out"})
	}
	first := digest("a", "a", "a", "a")
	if first == digest("b", "a", "a", "a") || first == digest("a", "b", "a", "a") || first == digest("a", "a", "b", "a") || first != digest("a", "a", "a", "b") {
		t.Error("the digest must change with the member, its dependency and the expression, and with nothing else")
	}
}
