package terminal

import (
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/view/fleet"
)

// ClearScreen is the escape sequence that clears a terminal and moves the cursor to its top.
const ClearScreen = "\x1b[H\x1b[2J"

// These are ANSI codes for text attributes.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

// IsTerminal reports whether out is a terminal that understands escape sequences.
func IsTerminal(out io.Writer) bool {
	file := fileOf(out)
	return file != nil && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// fileOf returns nil if out is not a file.
func fileOf(out io.Writer) *os.File {
	if wrapper, wraps := out.(interface{ Unwrap() io.Writer }); wraps {
		out = wrapper.Unwrap()
	}
	file, _ := out.(*os.File)
	return file
}

// Painter colors text. The zero value leaves it plain.
type Painter struct{ enabled bool }

// For returns the Painter to use for out. It adds color only if out is a terminal and NO_COLOR is not set.
func For(out io.Writer) Painter {
	return Painter{enabled: IsTerminal(out) && os.Getenv("NO_COLOR") == ""}
}

func (p Painter) paint(code, text string) string {
	if !p.enabled {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold returns text in bold.
func (p Painter) Bold(text string) string { return p.paint(bold, text) }

// Faint returns text dimmed.
func (p Painter) Faint(text string) string { return p.paint(faint, text) }

// Severity returns text in green for what is ready, in red for what is broken, and otherwise in yellow.
func (p Painter) Severity(severity fleet.Severity, text string) string {
	switch severity {
	case fleet.SeverityNone:
		return p.paint(green, text)
	case fleet.SeverityError:
		return p.paint(red, text)
	default:
		return p.paint(yellow, text)
	}
}

// State returns text in the color of a state's severity. The state may also be the reason of a stack's Ready condition.
func (p Painter) State(state v1alpha1.State, text string) string {
	return p.Severity(fleet.SeverityOf(state, ""), text)
}

// DiffLine colors one line of a unified diff.
func (p Painter) DiffLine(line string) string {
	switch {
	case strings.HasPrefix(line, "+"):
		return p.paint(green, line)
	case strings.HasPrefix(line, "-"):
		return p.paint(red, line)
	case strings.HasPrefix(line, "@@"):
		return p.paint(faint, line)
	}
	return line
}
