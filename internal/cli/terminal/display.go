package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	frameInterval = 125 * time.Millisecond

	eraseBelow = "\x1b[J"
	eraseRight = "\x1b[K"
	// Wrapping is off while a frame is drawn, in case the terminal takes a character to be wider than we do.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// Size is a number of columns and rows.
type Size struct{ Width, Height int }

// SizeOf returns the size of a terminal, or a usual one if it does not say.
func SizeOf(out io.Writer) Size {
	if file := fileOf(out); file != nil {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			return Size{Width: width, Height: height}
		}
	}
	return Size{Width: 80, Height: 24}
}

// Frame returns the lines to show. What exceeds the room is cut off.
type Frame func(room Size) []string

// Display redraws some lines in place, until it is stopped. It leaves the terminal in no special mode between frames,
// so the program may be interrupted at any time.
type Display struct {
	out   io.Writer
	size  func() Size
	frame Frame
	// drawn has the lines on the screen, below which the cursor stands.
	drawn []string

	stop    chan struct{}
	running sync.WaitGroup
}

// StartDisplay calls frame from another goroutine, several times a second. size is usually SizeOf(out).
func StartDisplay(out io.Writer, size func() Size, frame Frame) *Display {
	d := &Display{out: out, size: size, frame: frame, stop: make(chan struct{})}
	d.running.Go(func() {
		ticker := time.NewTicker(frameInterval)
		defer ticker.Stop()
		for {
			select {
			case <-d.stop:
				return
			case <-ticker.C:
				d.draw()
			}
		}
	})
	return d
}

// Stop draws one last frame, which stays on the screen.
func (d *Display) Stop() {
	close(d.stop)
	d.running.Wait()
	d.draw()
}

func (d *Display) draw() {
	size := d.size()
	// The cursor needs a row, and could not return to lines that have scrolled off. A line that fills the last column
	// would lose it to eraseRight.
	room := Size{Width: max(size.Width-1, 1), Height: max(size.Height-1, 1)}
	lines := d.frame(room)
	lines = lines[:min(len(lines), room.Height)]
	for i, line := range lines {
		lines[i] = Truncate(line, room.Width)
	}
	if strings.Join(lines, "\n") == strings.Join(d.drawn, "\n") {
		return
	}
	// A terminal that has been narrowed has wrapped the lines that it shows.
	rows := 0
	for _, line := range d.drawn {
		rows += max((Width(line)+size.Width-1)/size.Width, 1)
	}
	var update strings.Builder
	if rows > 0 {
		fmt.Fprintf(&update, "\x1b[%dA", rows)
	}
	update.WriteString("\r" + wrapOff)
	for _, line := range lines {
		update.WriteString(line + eraseRight + "\n")
	}
	fmt.Fprint(d.out, update.String()+eraseBelow+wrapOn)
	d.drawn = lines
}

// Spinner returns a sign of life that turns with the time.
func Spinner(elapsed time.Duration) string {
	phases := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(phases[int(elapsed/frameInterval)%len(phases)])
}

// During says on a terminal what the program is doing, if that takes noticeable time, and removes the line afterwards.
// work must not write to the terminal.
func During[T any](out io.Writer, activity string, work func() (T, error)) (T, error) {
	if !IsTerminal(out) {
		return work()
	}
	started, done := time.Now(), make(chan struct{})
	display := StartDisplay(out, func() Size { return SizeOf(out) }, func(Size) []string {
		select {
		case <-done:
			return nil
		default:
			elapsed := time.Since(started)
			return []string{Spinner(elapsed) + " " + activity + " " + For(out).Faint(elapsed.Truncate(time.Second).String())}
		}
	})
	defer display.Stop()
	defer close(done)
	return work()
}
