package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const auditPolicyFormat = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, userGroups: ["system:masters", "system:serviceaccounts:kube-system"]}
- {level: None, resources: [{group: authentication.k8s.io}, {group: authorization.k8s.io}, {group: coordination.k8s.io}]}
- {level: %s, verbs: [create, update, patch], resources: [{resources: [configmaps, secrets]}, {group: batch, resources: [jobs]}, {group: apps, resources: [deployments]}]}
- {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
`

// auditPolicy logs all writes except those of Kubernetes' own controllers and of the administrator.
func auditPolicy(withBodies bool) []byte {
	if withBodies {
		return fmt.Appendf(nil, auditPolicyFormat, "RequestResponse")
	}
	return fmt.Appendf(nil, auditPolicyFormat, "Metadata")
}

// Write is a write request, as an API server's audit log records it.
type Write struct {
	Verb                                          string
	Group, Resource, Subresource, Namespace, Name string
	Code                                          int
	DryRun                                        bool
	// User sent the request. ImpersonatedUser is empty unless it acted as another user.
	User, ImpersonatedUser string
	At                     time.Time
	// Query is the URL's query string.
	Query string
	// Response is the response body for a ConfigMap, Secret, Job or Deployment. It needs Options.AuditBodies.
	Response json.RawMessage
}

// Writes returns, oldest first, the writes that FedStack has sent to the cluster. It needs Options.Audit.
func (c *Cluster) Writes() ([]Write, error) {
	c.audit.mu.Lock()
	defer c.audit.mu.Unlock()
	file, err := os.Open(c.file("audit.log"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(c.audit.offset, io.SeekStart); err != nil {
		return nil, err
	}
	for reader := bufio.NewReader(file); ; {
		// A line with no end is still being written.
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return slices.Clone(c.audit.writes), nil
		}
		var event struct {
			Verb, RequestURI         string
			ObjectRef                struct{ APIGroup, Resource, Subresource, Namespace, Name string }
			User, ImpersonatedUser   struct{ Username string }
			ResponseStatus           struct{ Code int }
			RequestReceivedTimestamp time.Time
			ResponseObject           json.RawMessage
		}
		if err := errors.Join(err, json.Unmarshal(line, &event)); err != nil {
			return nil, err
		}
		c.audit.offset += int64(len(line))
		_, query, _ := strings.Cut(event.RequestURI, "?")
		c.audit.writes = append(c.audit.writes, Write{
			Query: query, Response: event.ResponseObject,
			Verb: event.Verb, User: event.User.Username, Group: event.ObjectRef.APIGroup, Resource: event.ObjectRef.Resource, Subresource: event.ObjectRef.Subresource,
			Namespace: event.ObjectRef.Namespace, Name: event.ObjectRef.Name,
			ImpersonatedUser: event.ImpersonatedUser.Username, Code: event.ResponseStatus.Code, DryRun: strings.Contains(event.RequestURI, "dryRun="), At: event.RequestReceivedTimestamp,
		})
	}
}

// auditLog is the part of a cluster's audit log that has been read.
type auditLog struct {
	mu     sync.Mutex
	offset int64
	writes []Write
}
