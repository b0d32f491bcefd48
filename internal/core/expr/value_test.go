package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"fedstack.io/fedstack/internal/util/tree"
)

func evaluate(t *testing.T, source string, self tree.Value, sensitive bool) (string, error) {
	t.Helper()
	program, err := CompileValue(source, 1<<10)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	encoded, _, err := program.Evaluate(t.Context(), self, sensitive)
	return string(encoded), err
}

func TestValues(t *testing.T) {
	self := tree.Map{"text": "héllo", "port": int64(80), "list": []tree.Value{}, "large": strings.Repeat("x", 600), "nothing": nil}
	const missing = "a field is missing"
	for source, want := range map[string]string{
		"self.text":                               `"héllo"`,
		"self.port + 1":                           "81",
		"9007199254740993":                        "9007199254740993",
		"[2.0, 2.5]":                              "[2,2.5]",
		"{'b': self.nothing, 'a': self.list}":     `{"a":[],"b":null}`,
		"duration('90s')":                         `"90s"`,
		"self.?other.orValue('default')":          `"default"`,
		"base64.encode(self.text)":                `"aMOpbGxv"`,
		"base64.decode(base64.encode(self.text))": `"héllo"`,
		"self.other":                              missing,
		"self.list[0]":                            missing,
		"self.?other":                             missing,
		"self.nothing":                            missing,
		"base64.decode('/w==')":                   "the value is not text: use base64.encode",
		"{1: 2}":                                  "the value has a map whose keys are not strings",
		"1.0 / 0.0":                               "the value is not a finite number",
		"18446744073709551615u":                   "the value is too large for an integer",
		"quantity('1Gi')":                         "the value is a kubernetes.Quantity, which JSON does not have",
		"[self.large, self.large]":                "the value is too large: the limit is 1 KiB",
	} {
		got, err := evaluate(t, source, self, false)
		if err == nil && got != want || err != nil && !strings.HasPrefix(err.Error(), want) || errors.Is(err, ErrMissing) != (want == missing) {
			t.Errorf("%s gives %s (%v), want %s", source, got, err, want)
		}
	}
}

func TestMapsAreWalkedInTheOrderOfTheirKeys(t *testing.T) {
	self, want := tree.Map{}, ""
	for letter := 'a'; letter <= 'z'; letter++ {
		self[string(letter)], want = "", want+string(letter)
	}
	for _, source := range []string{"self.map(key, key).join()", "self.filter(key, true).join()", "self.transformList(key, _, key).join()"} {
		if got, err := evaluate(t, source, self, false); got != fmt.Sprintf("%q", want) {
			t.Errorf("%s gives %s (%v)", source, got, err)
		}
	}
}

func TestErrorsQuoteNothingSensitive(t *testing.T) {
	for _, source := range []string{"{'a': 1}[self]", "quantity(self).isInteger() || timestamp(self) > timestamp(0)", "ip(self).family()", "'a'.matches('(' + self)"} {
		_, plain := evaluate(t, source, "hunter2", false)
		if _, err := evaluate(t, source, "hunter2", true); plain == nil || err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s fails with %v, and if it is not sensitive with %v", source, err, plain)
		}
	}
}

func TestWhichFieldsAnExpressionReads(t *testing.T) {
	for source, want := range map[string]bool{
		"self.a.b":          true,
		"self.?a.?b.c[0].d": true,
		"has(self.a.b) ? self.a.b.map(x, x.y) : []": true,
		"self.a.bc":               false,
		"self.a":                  false,
		"self['a'].c":             false,
		"[self][0].a.c":           false,
		"self.a.b + .self.c":      false,
		"self.a.b.map(x, self.c)": false,
		"self.a.b[self.c]":        false,
	} {
		if program, err := CompileValue(source, 1); err != nil || program.ReadsOnly("self.a.b") != want {
			t.Errorf("%s: want %t (%v)", source, want, err)
		}
	}
}
