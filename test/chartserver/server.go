package chartserver

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// FailureBody is the text of every refusal and injected failure. Tests look for it where it must not appear.
const FailureBody = "text-from-the-chart-server"

// Options configure a Registry or a Repository.
type Options struct {
	// Username and Password are required of clients, if set.
	Username, Password string
	// TLS serves HTTPS, with the certificate that CA returns.
	TLS bool
}

// Failure is how a server answers in place of its usual response.
type Failure struct {
	// Status is the HTTP status. Zero is an outage: connections are cut with no answer.
	Status int
	// RetryAfter is the value of the Retry-After header, if any.
	RetryAfter string
	// Times is how many requests fail. Zero means all, until Recover.
	Times int
}

// Server is what a Registry and a Repository have in common. Its methods may be called concurrently.
type Server struct {
	options Options
	http    *httptest.Server

	mu       sync.Mutex
	requests []string
	failure  *Failure
}

func (s *Server) start(options Options, handler http.HandlerFunc) {
	s.options = options
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		failure := s.record(r)
		switch {
		case failure == nil:
			handler(w, r)
		case failure.Status == 0:
			panic(http.ErrAbortHandler)
		default:
			if failure.RetryAfter != "" {
				w.Header().Set("Retry-After", failure.RetryAfter)
			}
			writeError(w, failure.Status)
		}
	}))
	// A client that doesn't trust the certificate is a case to test, and nothing to log.
	s.http.Config.ErrorLog = log.New(io.Discard, "", 0)
	if options.TLS {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
}

// record counts a request, and returns the failure that it gets, if any.
func (s *Server) record(r *http.Request) *Failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	if s.failure == nil {
		return nil
	}
	failure := *s.failure
	if s.failure.Times--; failure.Times == 1 {
		s.failure = nil
	}
	return &failure
}

// writeError answers in a registry's format, which clients are most likely to repeat.
func writeError(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, `{"errors":[{"code":"DENIED","message":"`+FailureBody+`"}]}`)
}

func (s *Server) hasPassword(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	return username == s.options.Username && password == s.options.Password
}

func (s *Server) isPublic() bool {
	return s.options.Username == "" && s.options.Password == ""
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Host returns the server's address, as "127.0.0.1:PORT".
func (s *Server) Host() string {
	return s.http.Listener.Addr().String()
}

// Fail makes the server fail from now on.
func (s *Server) Fail(failure Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = &failure
}

// Recover ends a failure.
func (s *Server) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = nil
}

// Requests counts the requests so far whose "METHOD /path" contains part, such as "index.yaml", ".tgz" or "/blobs/".
// An empty part counts all. Failed requests count, and pushes don't.
func (s *Server) Requests(part string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for _, request := range s.requests {
		if strings.Contains(request, part) {
			count++
		}
	}
	return count
}

// CA returns the certificate to trust, in PEM, or nil without TLS.
func (s *Server) CA() []byte {
	if !s.options.TLS {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.http.Certificate().Raw})
}

// BasicAuthSecret returns the data of a basic-auth Secret for this server, with ca.crt if it serves TLS.
func (s *Server) BasicAuthSecret() map[string][]byte {
	return s.withCA(map[string][]byte{"username": []byte(s.options.Username), "password": []byte(s.options.Password)})
}

// DockerConfigSecret returns the data of a Docker config Secret for this server, with ca.crt if it serves TLS.
func (s *Server) DockerConfigSecret() map[string][]byte {
	// JSON encodes bytes in base64, as the field requires.
	login := map[string][]byte{"auth": []byte(s.options.Username + ":" + s.options.Password)}
	config, err := json.Marshal(map[string]map[string]map[string][]byte{"auths": {s.Host(): login}})
	must(err)
	return s.withCA(map[string][]byte{".dockerconfigjson": config})
}

func (s *Server) withCA(data map[string][]byte) map[string][]byte {
	if s.options.TLS {
		data["ca.crt"] = s.CA()
	}
	return data
}
