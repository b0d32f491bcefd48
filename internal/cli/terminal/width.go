package terminal

import (
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const ellipsis = "…"

var leadingColor = regexp.MustCompile(`^\x1b\[[0-9;]*m`)

// cells yields each character or color of a line, with the columns that it takes.
func cells(line string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for line != "" {
			r, length := utf8.DecodeRuneInString(line)
			columns := 1
			switch kind := width.LookupRune(r).Kind(); {
			case r == '\x1b':
				length, columns = max(len(leadingColor.FindString(line)), 1), 0
			case unicode.In(r, unicode.Mn, unicode.Me):
				columns = 0
			case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
				columns = 2
			}
			if !yield(line[:length], columns) {
				return
			}
			line = line[length:]
		}
	}
}

// Width returns how many columns a line takes. It may have colors.
func Width(line string) (total int) {
	for _, columns := range cells(line) {
		total += columns
	}
	return total
}

// cut splits a line after the most that fits in some columns.
func cut(line string, limit int) (head, tail string) {
	end := 0
	for cell, columns := range cells(line) {
		if limit -= columns; limit < 0 {
			break
		}
		end += len(cell)
	}
	return line[:end], line[end:]
}

// Truncate shortens a line to some columns, and ends any color that it cuts through.
func Truncate(line string, limit int) string {
	if Width(line) <= limit {
		return line
	}
	head, _ := cut(line, limit-1)
	if strings.Contains(head, "\x1b") {
		return head + ellipsis + "\x1b[0m"
	}
	return head + ellipsis
}

// Wrap breaks a line without colors into at most maxLines of some columns, between words where it can.
func Wrap(line string, limit, maxLines int) (lines []string) {
	for line != "" && len(lines) < maxLines {
		head, tail := cut(line, limit)
		if len(lines) == maxLines-1 || head == "" {
			return append(lines, Truncate(line, limit))
		}
		if space := strings.LastIndex(head, " "); tail != "" && tail[0] != ' ' && space > 0 {
			head, tail = line[:space], line[space:]
		}
		lines, line = append(lines, head), strings.TrimPrefix(tail, " ")
	}
	return lines
}
