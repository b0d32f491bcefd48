package cli

import (
	"strings"
	"testing"
)

func TestMistakesAreRefusedBeforeAnyClusterIsAsked(t *testing.T) {
	for line, want := range map[string]string{
		"get pods/a b":                       "give either KIND/NAME, or KIND and NAME",
		"get pods,":                          `"pods," names no kind`,
		"get pods ..":                        `".." is not a valid name`,
		"get pods --member web":              "--member works only together with --stack",
		"get pods --output-watch-events":     "--output-watch-events works only together with --watch",
		"get pods -l a=(":                    "--selector: ",
		"get pods --field-selector a":        "--field-selector: ",
		"get pods -o table":                  "--output must be one of wide, json, yaml, name,",
		"get pods -o json=x":                 "--output must be one of",
		"get pods -o jsonpath":               "--output jsonpath needs a template",
		"get pods -o jsonpath={.a":           "--output jsonpath: ",
		"get pods -o custom-columns=A":       `--output custom-columns: "A" is not a header and a JSONPath`,
		"logs app -c a --all-containers":     "--container and --all-containers cannot be used together",
		"logs app -p -f":                     "--previous and --follow cannot be used together",
		"logs app --since 1m --since-time x": "--since and --since-time cannot be used together",
		"logs app --since-time yesterday":    `--since-time: "yesterday" is not a time`,
		"logs app --tail -2":                 "--tail must be -1 or more",
		"logs app -o wide":                   `--output must be json or yaml, not "wide"`,
		"events app --types Error":           `--types must be Normal or Warning, not "Error"`,
		"wait app -o wide":                   `--output must be json or yaml, not "wide"`,
		"create app -f - --wait --dry-run":   "--wait cannot be used with --diff or --dry-run",
		"create app -f - --timeout 1m":       "--timeout works only together with --wait",
		"create app -f - --change-cause " + strings.Repeat("x", 257): "--change-cause has 257 bytes, and a revision keeps at most 256",
	} {
		if got := offline(t, "", strings.Fields(line)...); !strings.HasPrefix(got, "error: "+want) {
			t.Errorf("%s\n got %s\nwant error: %s", line, got, want)
		}
	}
}
