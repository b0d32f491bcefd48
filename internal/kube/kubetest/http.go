package kubetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"fedstack.io/fedstack/internal/util/tree"
)

// These are what a Server says about itself, about every client, and in answer to every token request.
const (
	Version     = "v1.34.0"
	Username    = "system:serviceaccount:fedstack:hub"
	IssuedToken = "issued-token"
)

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(raw *http.Request) (*http.Response, error) {
	body, err := s.handle(raw)
	s.mu.Lock()
	held := s.answersHeld
	s.mu.Unlock()
	if held != nil && raw.Method != http.MethodGet {
		<-held
	}
	code := http.StatusOK
	if statusErr, isStatus := errors.AsType[*apierrors.StatusError](err); isStatus {
		status := statusErr.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		code = int(status.Code)
		body, err = encode(status)
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: body, Request: raw}, nil
}

// CloseIdleConnections lets a Server stand in for an http.Transport.
func (*Server) CloseIdleConnections() {}

// ServeHTTP implements http.Handler, for a test that needs real sockets.
func (s *Server) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	response, err := s.RoundTrip(raw)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(response.StatusCode)
	// An error below only means that the client has gone.
	for buffer := make([]byte, 32<<10); err == nil; {
		_ = http.NewResponseController(w).Flush()
		var count int
		count, err = response.Body.Read(buffer)
		_, _ = w.Write(buffer[:count])
	}
}

func encode(value any) (io.ReadCloser, error) {
	encoded, err := json.Marshal(value)
	return io.NopCloser(bytes.NewReader(encoded)), err
}

// readBody converts protobuf, which client-go's typed clients prefer, to JSON.
func readBody(raw *http.Request) ([]byte, error) {
	if err := raw.Context().Err(); err != nil || raw.Body == nil {
		return nil, err
	}
	defer raw.Body.Close()
	body, err := io.ReadAll(raw.Body)
	if err != nil || raw.Header.Get("Content-Type") != runtime.ContentTypeProtobuf {
		return body, err
	}
	object, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(*kind)
	return json.Marshal(object)
}

func (s *Server) handle(raw *http.Request) (io.ReadCloser, error) {
	body, err := readBody(raw)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	request, err := parseRequest(raw, s.kinds)
	request.Body = body
	s.requests = append(s.requests, request)
	intercept := s.intercept
	s.mu.Unlock()
	if err == nil && intercept != nil {
		err = intercept(request)
	}
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case strings.HasPrefix(request.Resource, "/"):
		return s.handlePath(request.Resource)
	case request.Resource == "selfsubjectreviews":
		return encode(tree.Map{"status": tree.Map{"userInfo": tree.Map{"username": Username}}})
	case request.Resource == "subjectaccessreviews":
		return encode(tree.Map{"status": tree.Map{"allowed": true}})
	case request.Resource == "serviceaccounts/token":
		return issueToken(body)
	case request.kind.Empty():
		return nil, apierrors.NewNotFound(schema.GroupResource{}, "")
	case request.Verb == "list":
		return s.handleList(request)
	case request.Verb == "watch":
		return s.handleWatch(raw.Context(), request), nil
	}
	object, err := s.handleObject(request)
	if err != nil {
		return nil, err
	}
	return encode(object)
}

func issueToken(body []byte) (io.ReadCloser, error) {
	var tokenRequest tree.Map
	if err := json.Unmarshal(body, &tokenRequest); err != nil {
		return nil, err
	}
	tokenRequest["status"] = tree.Map{"token": IssuedToken}
	return encode(tokenRequest)
}

// handlePath serves health and discovery. Each group has one version.
func (s *Server) handlePath(path string) (io.ReadCloser, error) {
	switch path {
	case "/readyz":
		return encode("ok")
	case "/version":
		return encode(tree.Map{"gitVersion": Version})
	case "/api":
		return encode(metav1.APIVersions{Versions: []string{"v1"}})
	case "/apis":
		var list metav1.APIGroupList
		for _, kind := range s.kinds {
			isListed := slices.ContainsFunc(list.Groups, func(group metav1.APIGroup) bool { return group.Name == kind.Group })
			if kind.Group != "" && !isListed {
				version := metav1.GroupVersionForDiscovery{GroupVersion: kind.GroupVersion().String(), Version: kind.Version}
				list.Groups = append(list.Groups, metav1.APIGroup{Name: kind.Group, Versions: []metav1.GroupVersionForDiscovery{version}})
			}
		}
		return encode(list)
	}
	_, groupVersion, _ := strings.Cut(path[1:], "/")
	list := metav1.APIResourceList{GroupVersion: groupVersion}
	for _, kind := range s.kinds {
		if kind.GroupVersion().String() != groupVersion {
			continue
		}
		name := kind.Resource().Resource
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: name, Kind: kind.Kind, Namespaced: !kind.ClusterScoped})
		if kind.Scalable {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: name + "/scale", Kind: "Scale"})
		}
	}
	return encode(list)
}

func (s *Server) handleList(request Request) (io.ReadCloser, error) {
	changes, skipped := len(s.history), 0
	if token := request.Query.Get("continue"); token != "" {
		if _, err := fmt.Sscan(token, &changes, &skipped); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	if request.Query.Get("resourceVersionMatch") == string(metav1.ResourceVersionMatchExact) {
		changes, _ = changesUpTo(request.Query.Get("resourceVersion"))
		if changes > len(s.history) {
			return nil, apierrors.NewTimeoutError("too large resource version", 0)
		}
	}
	items, metadata := s.selectedAfter(changes, request)[skipped:], tree.Map{"resourceVersion": versionAfter(changes)}
	if limit, _ := strconv.Atoi(request.Query.Get("limit")); limit > 0 && limit < len(items) {
		items, metadata["continue"] = items[:limit], fmt.Sprint(changes, skipped+limit)
	}
	return encode(tree.Map{
		"apiVersion": request.kind.GroupVersion().String(),
		"kind":       request.kind.Kind + "List",
		"metadata":   metadata,
		"items":      items,
	})
}
