package chartinput

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/util/tree"
)

func valuesFile(t *testing.T, content string) tree.Map {
	t.Helper()
	values, err := ReadValuesFile("-", strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func TestValuesAreMergedInHelmsOrder(t *testing.T) {
	values := Values{
		Files:      []tree.Map{valuesFile(t, "{image: {name: a, tag: a}, list: [a, b], big: 9007199254740993}"), valuesFile(t, "image: {tag: b}")},
		SetJSON:    []string{`{"image": {"pull": 1}}`, `ports=[1,2]`},
		Set:        []string{`image.pull=2,list[1]=c`, `off=null,on=true,a\.b=x\,y`, `text=1`, `name=$(fedstack.cluster.name)`},
		SetString:  []string{"text=2"},
		SetFile:    []string{"file=" + filepath.Join(writeFiles(t, map[string]string{"a": "x\n"}), "a")},
		SetLiteral: []string{`literal=a,b=\c`},
	}
	merged, err := values.MergeOver(tree.Map{"earlier": true})
	const want = `{"a.b":"x,y","big":9007199254740993,"earlier":true,"file":"x\n","image":{"name":"a","pull":2,"tag":"b"},"list":["a","c"],` +
		`"literal":"a,b=\\c","name":"$(fedstack.cluster.name)","off":null,"on":true,"ports":[1,2],"text":"2"}`
	if got, _ := json.Marshal(merged); err != nil || string(got) != want { //nolint:errchkjson // The comparison would fail.
		t.Errorf("got %s, %v", got, err)
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for want, values := range map[string]Values{
		"use --set-literal":          {Set: []string{"password=a,hunter2"}},
		"--set: key":                 {Set: []string{"hunter2"}},
		"--set-json password":        {SetJSON: []string{"password=hunter2"}},
		"--set-json: ":               {SetJSON: []string{`{"password": hunter2=}`}},
		"--set-file a: open missing": {SetFile: []string{"a=missing"}},
	} {
		if _, err := values.MergeOver(tree.Map{}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := ReadValuesFile("-", strings.NewReader("a: 1\npassword: *hunter2\n")); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestPaths(t *testing.T) {
	values := valuesFile(t, `{auth: {adminPassword: a, password: "", existingSecret: s, usePassword: true, passwordFile: f}, api_key: 1, tokenTTL: 1}`)
	if got := PasswordPaths(values); !slices.Equal(got, []string{"api_key", "auth.adminPassword"}) {
		t.Errorf("the passwords are %q", got)
	}
	if got := MissingPaths(valuesFile(t, "{a: {b: 1, c: 1}, d: {e: 1}, f: {g: 1}}"), valuesFile(t, "{a: {b: 2}, f: null}")); !slices.Equal(got, []string{"a.c", "d"}) {
		t.Errorf("the missing paths are %q", got)
	}
}
