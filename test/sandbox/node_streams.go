package sandbox

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// acceptStreams upgrades a request as a kubelet would. The channel has each stream that the client opens.
func acceptStreams(w http.ResponseWriter, r *http.Request, protocol string) (httpstream.Connection, <-chan httpstream.Stream) {
	if _, err := httpstream.Handshake(r, w, []string{protocol}); err != nil {
		return nil, nil
	}
	streams := make(chan httpstream.Stream)
	return spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replySent <-chan struct{}) error {
		go func() {
			<-replySent
			streams <- stream
		}()
		return nil
	}), streams
}

// serveExec prints the command, and then whatever it gets as input.
func serveExec(w http.ResponseWriter, r *http.Request) {
	conn, opened := acceptStreams(w, r, remotecommand.StreamProtocolV4Name)
	if conn == nil {
		return
	}
	defer conn.Close()
	query, streams, expected := r.URL.Query(), map[string]httpstream.Stream{}, 1
	for _, parameter := range []string{corev1.ExecStdinParam, corev1.ExecStdoutParam, corev1.ExecStderrParam} {
		if query.Get(parameter) == "1" {
			expected++
		}
	}
	for len(streams) < expected {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get(corev1.StreamType)] = stream
		case <-conn.CloseChan():
			return
		}
	}
	if output := streams[corev1.StreamTypeStdout]; output != nil {
		fmt.Fprintln(output, strings.Join(query[corev1.ExecCommandParam], " "))
		if input := streams[corev1.StreamTypeStdin]; input != nil {
			_, _ = io.Copy(output, input)
		}
	}
	fmt.Fprint(streams[corev1.StreamTypeError], `{"status":"Success"}`)
	for _, stream := range streams {
		_ = stream.Close()
	}
	<-conn.CloseChan()
}

// servePortForward has every port send back what it gets.
func servePortForward(w http.ResponseWriter, r *http.Request) {
	conn, opened := acceptStreams(w, r, "portforward.k8s.io")
	if conn == nil {
		return
	}
	defer conn.Close()
	for {
		select {
		case stream := <-opened:
			go func() {
				defer stream.Close()
				if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
					_, _ = io.Copy(stream, stream)
				}
			}()
		case <-conn.CloseChan():
			return
		}
	}
}
