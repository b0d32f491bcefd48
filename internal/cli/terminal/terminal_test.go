package terminal

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fedstack.io/fedstack/apis/v1alpha1"
)

func TestPainter(t *testing.T) {
	state := func(state v1alpha1.State) func(Painter, string) string {
		return func(p Painter, text string) string { return p.State(state, text) }
	}
	for _, test := range []struct {
		name       string
		paint      func(Painter, string) string
		text, want string
	}{
		{"bold", Painter.Bold, "x", "\x1b[1mx\x1b[0m"},
		{"faint", Painter.Faint, "x", "\x1b[2mx\x1b[0m"},
		{"Ready is green", state(v1alpha1.StateReady), "x", "\x1b[32mx\x1b[0m"},
		{"Waiting is yellow", state(v1alpha1.StateWaiting), "x", "\x1b[33mx\x1b[0m"},
		{"an unknown state is yellow", state("Unobserved"), "x", "\x1b[33mx\x1b[0m"},
		{"Failed is red", state(v1alpha1.StateFailed), "x", "\x1b[31mx\x1b[0m"},
		{"an error on the hub is red", state(v1alpha1.ReasonHubError), "x", "\x1b[31mx\x1b[0m"},
		{"a rollback is red", state(v1alpha1.State(v1alpha1.RolloutRolledBack)), "x", "\x1b[31mx\x1b[0m"},
		{"an added line", Painter.DiffLine, "+a", "\x1b[32m+a\x1b[0m"},
		{"a removed line", Painter.DiffLine, "-a", "\x1b[31m-a\x1b[0m"},
		{"a hunk header", Painter.DiffLine, "@@ -1 +1 @@", "\x1b[2m@@ -1 +1 @@\x1b[0m"},
		{"an unchanged list item", Painter.DiffLine, " - a", " - a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := test.paint(Painter{enabled: true}, test.text); got != test.want {
				t.Errorf("with color, got %q, want %q", got, test.want)
			}
			if got := test.paint(Painter{}, test.text); got != test.text {
				t.Errorf("without color, got %q, want %q", got, test.text)
			}
		})
	}
}

func TestRedirectedOutputHasNoColor(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for name, out := range map[string]io.Writer{"a file": file, "a buffer": &strings.Builder{}} {
		if IsTerminal(out) || For(out).Bold("x") != "x" {
			t.Errorf("%s is treated as a terminal", name)
		}
	}
}
