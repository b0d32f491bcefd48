package terminal

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestADisplayRedrawsOnlyWhatIsOnTheScreen(t *testing.T) {
	var out strings.Builder
	var lines []string
	size := Size{Width: 11, Height: 3}
	display := &Display{out: &out, size: func() Size { return size }, frame: func(Size) []string { return slices.Clone(lines) }}
	readable := strings.NewReplacer(wrapOff, "", wrapOn, "", eraseRight, "", eraseBelow, "(erase)", "\x1b[", "up ")
	for _, step := range []struct {
		name  string
		width int
		lines []string
		want  string
	}{
		{"nothing", 11, nil, ""},
		{"too much", 11, []string{"0123456789", "0123456789a", "below"}, "\r0123456789\n012345678…\n(erase)"},
		{"the same", 11, []string{"0123456789", "0123456789a"}, ""},
		{"a narrower terminal", 5, []string{"a"}, "up 4A\ra\n(erase)"},
		{"nothing again", 5, nil, "up 1A\r(erase)"},
	} {
		size.Width, lines = step.width, step.lines
		out.Reset()
		display.draw()
		if got := readable.Replace(out.String()); got != step.want {
			t.Errorf("%s: got %q, want %q", step.name, got, step.want)
		}
	}
}

func TestTruncateCountsColumns(t *testing.T) {
	for line, want := range map[string]string{
		"\x1b[31mabcd\x1b[0m":  "\x1b[31mabcd\x1b[0m",
		"\x1b[31mabcde\x1b[0m": "\x1b[31mabc…\x1b[0m",
		"日本語":                  "日…",
		"e\u0301bcd":           "e\u0301bcd",
	} {
		if got := Truncate(line, 4); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestWrap(t *testing.T) {
	if got, want := Wrap("an image cannot be pulled at all", 9, 3), []string{"an image", "cannot be", "pulled a…"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	rapid.Check(t, func(t *rapid.T) {
		line, limit := rapid.StringMatching(`[a日]{1,9}( [a日]{1,9}){0,9}`).Draw(t, "line"), rapid.IntRange(2, 20).Draw(t, "limit")
		lines := Wrap(line, limit, len(line)+1)
		withoutSpaces := strings.NewReplacer(" ", "").Replace
		if slices.ContainsFunc(lines, func(part string) bool { return Width(part) > limit }) || withoutSpaces(strings.Join(lines, "")) != withoutSpaces(line) {
			t.Fatalf("got %q", lines)
		}
	})
}
