// Package apiproxy passes requests on to one API server, with watches, logs, exec and port-forward as streams. It
// imports little, because the agent uses it.
package apiproxy

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// reasonUnreachable marks a Status that comes from a proxy, and not from the API server behind it.
const reasonUnreachable metav1.StatusReason = "APIServerUnreachable"

// New returns a handler that sends each request to the server, and never anywhere else. It drops the caller's
// Authorization header, so that the transport adds its own. onError responds to a request that got no response.
func New(server *url.URL, transport http.RoundTripper, onError func(http.ResponseWriter, error)) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(server)
			request.Out.Header.Del("Authorization")
		},
		Transport:    transport,
		BufferPool:   buffers{},
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { onError(w, err) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The server's URL may have a path, with other clusters beside it.
		if r.Method == http.MethodConnect || slices.Contains(strings.Split(r.URL.Path, "/"), "..") {
			WriteStatus(w, apierrors.NewBadRequest("only requests for this cluster's API are passed on").Status())
			return
		}
		proxy.ServeHTTP(w, r)
	})
}

// WriteStatus responds with an error in the form that Kubernetes' clients print.
func WriteStatus(w http.ResponseWriter, status metav1.Status) {
	status.APIVersion, status.Kind, status.Status = "v1", "Status", metav1.StatusFailure
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) //nolint:errchkjson // The caller may have gone.
}

// WriteUnreachable responds that the API server gave no response. It leaves out the socket's port numbers, which would
// make each message differ from the last.
func WriteUnreachable(w http.ResponseWriter, message string, cause error) {
	if socketErr, isSocketErr := errors.AsType[*net.OpError](cause); isSocketErr {
		cause = socketErr.Err
	}
	WriteStatus(w, metav1.Status{Code: http.StatusBadGateway, Reason: reasonUnreachable, Message: message + ": " + cause.Error()})
}

// IsUnreachable reports whether an error comes from WriteUnreachable.
func IsUnreachable(err error) bool { return apierrors.ReasonForError(err) == reasonUnreachable }

// bufferSize is small, because each open watch keeps a buffer.
const bufferSize = 16 << 10

var bufferPool = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// buffers is an httputil.BufferPool. Without one, each request would allocate 32 KiB.
type buffers struct{}

func (buffers) Get() []byte {
	buffer, _ := bufferPool.Get().(*[bufferSize]byte)
	return buffer[:]
}

func (buffers) Put(buffer []byte) { bufferPool.Put((*[bufferSize]byte)(buffer)) }
