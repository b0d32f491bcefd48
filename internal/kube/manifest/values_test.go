package manifest

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestValuesReadLikeCleanOnes(t *testing.T) {
	const clean = `{"db":{"timeout":21600000,"tls":null},"motd":"a\nb\n"}`
	for name, test := range map[string]struct{ content, want string }{
		"YAML":          {"db: {timeout: 21600000, tls: null}\nmotd: |\n  a\n  b\n", clean},
		"CRLF and BOM":  {"\ufeffdb:\r\n  timeout: 21600000\r\n  tls:\r\nmotd: |\r\n  a\r\n  b\r\n", clean},
		"JSON with BOM": {"\ufeff" + clean + "\r\n", clean},
		"documents":     {"---\ndb: {timeout: 1, tls: null}\n---\n# none\n---\ndb: {timeout: 21600000}\nmotd: \"a\\nb\\n\"", clean},
		"empty":         {"", "{}"},
		"only a BOM":    {"\ufeff", "{}"},
		"only comments": {"# nothing\n", "{}"},
	} {
		values, err := ReadValues(File{Name: "values.yaml"}, strings.NewReader(test.content))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if got, err := json.Marshal(values); err != nil || string(got) != test.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, test.want)
		}
	}
}

func TestErrorsInValuesQuoteNoSecret(t *testing.T) {
	for _, content := range []string{"hunter2", "[hunter2]", "a: *hunter2", "a: [hunter2", "a: !!int hunter2", "? [hunter2]\n: b", "a: b\n--- hunter2"} {
		_, err := ReadValues(File{Name: "Secret db", Secret: true}, strings.NewReader(content))
		if err == nil || !strings.HasPrefix(err.Error(), "Secret db: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}
