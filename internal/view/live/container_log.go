package live

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	// maxLineBytes bounds the memory of a stream. A longer line is split.
	maxLineBytes = 256 << 10
	// maxLinesPerUpdate is how many lines of one container are kept together when a log is not followed.
	maxLinesPerUpdate = 1000
)

// containerLog reads the log of one container in one pod.
type containerLog struct {
	*podLogs
	// source is a line without its time and message.
	source LogLine
	// states has the latest state that run has not seen. It is closed when the pod is gone.
	states chan container
	// fromStart is true if all of the log is news, so that the request's Tail and Since do not apply.
	fromStart bool
	// last is the time of the last line, from which a new stream resumes.
	last time.Time
}

// tell never blocks. It must not be called concurrently.
func (l *containerLog) tell(state container) {
	select {
	case <-l.states:
	default:
	}
	l.states <- state
}

func (l *containerLog) run(ctx context.Context, state container) {
	for failedBefore := false; ; {
		hadLines, err := l.read(ctx)
		switch {
		case ctx.Err() != nil, apierrors.IsNotFound(err):
			return
		case err != nil && (l.request.Follow == nil || apierrors.IsForbidden(err)):
			l.report.fail(explainLogError(err))
			return
		case l.request.Follow == nil:
			return
		case err != nil && !failedBefore:
			l.report.note("a log is interrupted, and will be tried again: " + Explain(err))
		}
		failedBefore = err != nil
		// Without a time to resume from, a second stream would repeat the lines of the first.
		canResume := !hadLines || !l.last.IsZero()
		if !l.awaitMore(ctx, &state, canResume, err != nil) {
			return
		}
	}
}

// awaitMore waits until the container may have lines that have not been read. It returns false if it never will.
func (l *containerLog) awaitMore(ctx context.Context, state *container, canResume, failed bool) bool {
	delay := time.After(reconnectDelay)
	for {
		var retry <-chan time.Time
		// A stream also ends when an API server or a kubelet restarts.
		if canResume && (state.running || failed) {
			retry = delay
		}
		select {
		case <-ctx.Done():
			return false
		case <-retry:
			return true
		case next, exists := <-l.states:
			restarted := next.run != state.run
			*state = next
			if !exists || restarted {
				l.fromStart = true
				return exists
			}
		}
	}
}

// read reads one stream to its end. hadLines is true if it had any.
func (l *containerLog) read(ctx context.Context) (hadLines bool, err error) {
	if !l.streams.TryAcquire(1) {
		if l.request.Follow != nil {
			l.report.note("some containers are not followed until others end, because of --max-log-requests")
		}
		if err := l.streams.Acquire(ctx, 1); err != nil {
			return false, err
		}
	}
	defer l.streams.Release(1)
	stream, err := l.streamRequest().Stream(ctx)
	if err != nil {
		return false, err
	}
	defer stream.Close()

	var lines []LogLine
	defer func() { l.report.items(lines) }()
	reader, resumeAfter := bufio.NewReader(stream), l.last
	for {
		text, err := readLine(reader)
		// A line that an error has cut off comes again in the next stream.
		if text != "" && (err == nil || errors.Is(err, io.EOF)) {
			hadLines = true
			// The server rounds the time to resume from down to a second.
			if line := l.parse(text); resumeAfter.IsZero() || line.Time.After(resumeAfter) {
				lines, resumeAfter = append(lines, line), time.Time{}
			}
		}
		if errors.Is(err, io.EOF) {
			return hadLines, nil
		}
		if err != nil {
			return hadLines, err
		}
		if len(lines) >= maxLinesPerUpdate || l.request.Follow != nil && !hasWholeLine(reader) {
			l.report.items(lines)
			lines = nil
		}
	}
}

func (l *containerLog) streamRequest() *rest.Request {
	r := l.request
	request := l.cluster.request(podResource, l.source.Namespace).Name(l.source.Pod).SubResource("log").
		Param("container", l.source.Container).Param("timestamps", "true").
		Param("follow", strconv.FormatBool(r.Follow != nil)).Param("previous", strconv.FormatBool(r.Previous))
	switch {
	case !l.last.IsZero():
		return request.Param("sinceTime", l.last.UTC().Format(time.RFC3339))
	case l.fromStart:
		return request
	case !r.SinceTime.IsZero():
		request.Param("sinceTime", r.SinceTime.UTC().Format(time.RFC3339))
	case r.Since > 0:
		request.Param("sinceSeconds", strconv.Itoa(int(math.Ceil(r.Since.Seconds()))))
	}
	if r.Tail != nil {
		request.Param("tailLines", strconv.FormatInt(*r.Tail, 10))
	}
	return request
}

// parse takes the kubelet's timestamp off a line, and remembers it.
func (l *containerLog) parse(text string) LogLine {
	line := l.source
	line.Message = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	stamp, message, _ := strings.Cut(line.Message, " ")
	if written, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
		line.Time, line.Message = written, message
		if written.After(l.last) {
			l.last = written
		}
	}
	return line
}

// readLine returns a line with its line break, or the next part of one that is too long.
func readLine(reader *bufio.Reader) (string, error) {
	var line []byte
	for len(line) < maxLineBytes {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return string(line), err
		}
	}
	return string(line), nil
}

// hasWholeLine reports whether the next line can be read without waiting.
func hasWholeLine(reader *bufio.Reader) bool {
	buffered, _ := reader.Peek(reader.Buffered())
	return slices.Contains(buffered, '\n')
}
