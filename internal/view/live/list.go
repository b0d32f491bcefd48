package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/internal/util/tree"
)

// A server that cannot convert an answer sends whole objects.
const (
	asObjects  = runtime.ContentTypeJSON
	asTable    = "application/json;as=Table;v=v1;g=meta.k8s.io," + asObjects
	asMetadata = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io," + asObjects
)

const (
	pageSize = "500"
	// reconnectDelay is the pause before a stream that has ended is opened again.
	reconnectDelay = 2 * time.Second
)

// Row is one object in one cluster.
type Row struct {
	// Object has only its kind and its metadata if there are Cells.
	Object *unstructured.Unstructured
	// Columns and Cells are the server's own, if it was asked for a table and could make one.
	Columns []metav1.TableColumnDefinition
	Cells   []tree.Value
	// Change is watch.Added for an object that was there from the start.
	Change watch.EventType
}

// listing is a request for the objects of one resource, and remembers what it has returned so that it can be followed.
type listing struct {
	cluster                      *Cluster
	resource                     Resource
	namespace, accept            string
	labelSelector, fieldSelector string

	// columns is kept because a watch sends them only once.
	columns []metav1.TableColumnDefinition
	version string
	known   map[types.UID]Row
}

func (l *listing) request() *rest.Request {
	request := l.cluster.request(l.resource, l.namespace).SetHeader("Accept", l.accept)
	for name, value := range map[string]string{"labelSelector": l.labelSelector, "fieldSelector": l.fieldSelector} {
		if value != "" {
			request.Param(name, value)
		}
	}
	return request
}

// get returns no row for an object that does not exist.
func (l *listing) get(ctx context.Context, name string) ([]Row, error) {
	rows, _, err := l.do(ctx, l.request().Name(name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return rows, err
}

func (l *listing) list(ctx context.Context) ([]Row, error) {
	var all []Row
	for request := l.request(); ; {
		rows, page, err := l.do(ctx, request.Param("limit", pageSize))
		if err != nil {
			return nil, err
		}
		all, l.version = append(all, rows...), page.ResourceVersion
		if page.Continue == "" {
			return all, nil
		}
		request = l.request().Param("continue", page.Continue)
	}
}

func (l *listing) do(ctx context.Context, request *rest.Request) ([]Row, metav1.ListMeta, error) {
	result := request.Do(ctx)
	// Only this error has the server's own message.
	if err := result.Error(); err != nil {
		return nil, metav1.ListMeta{}, err
	}
	body, _ := result.Raw()
	return l.decode(body, watch.Added)
}

// decode reads a table, a list or one object.
func (l *listing) decode(body []byte, change watch.EventType) ([]Row, metav1.ListMeta, error) {
	var answer struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta                `json:"metadata"`
		Columns  []metav1.TableColumnDefinition `json:"columnDefinitions"`
		Rows     []struct {
			Cells  []tree.Value `json:"cells"`
			Object tree.Map     `json:"object"`
		} `json:"rows"`
		Items []tree.Map `json:"items"`
	}
	err := utiljson.Unmarshal(body, &answer)
	var rows []Row
	switch {
	case answer.Kind == "Table" && answer.APIVersion == metav1.SchemeGroupVersion.String():
		if len(answer.Columns) > 0 {
			l.columns = answer.Columns
		}
		for _, row := range answer.Rows {
			rows = append(rows, Row{Object: l.withKind(row.Object), Columns: l.columns, Cells: row.Cells, Change: change})
		}
	case answer.Kind != l.resource.Kind && strings.HasSuffix(answer.Kind, "List"):
		for _, item := range answer.Items {
			rows = append(rows, Row{Object: l.withKind(item), Change: change})
		}
	default:
		// An object may have fields of its own that are called rows or items.
		var object tree.Map
		err = utiljson.Unmarshal(body, &object)
		rows = []Row{{Object: l.withKind(object), Change: change}}
	}
	if err != nil {
		return nil, metav1.ListMeta{}, fmt.Errorf("the answer for %s cannot be read: %w", l.resource.Resource, err)
	}
	return rows, answer.Metadata, nil
}

// withKind sets the kind, which the items of a list lack, and those of a table have wrong.
func (l *listing) withKind(fields tree.Map) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(l.resource.GroupVersion().WithKind(l.resource.Kind))
	return object
}

// follow reports each change since list returned some rows, until ctx ends or the cluster refuses. It outlasts a
// cluster that is away, which it reports once to lost.
func (l *listing) follow(ctx context.Context, listed []Row, changed func([]Row) error, lost func(error)) error {
	l.known = map[types.UID]Row{}
	l.remember(listed)
	report := func(rows []Row) error { return changed(l.remember(rows)) }
	for wasLost := false; ; {
		err := l.watch(ctx, report)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			err = l.relist(ctx, report)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A server that has just started refuses what it will soon allow.
		if !wasLost && (apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)) {
			return err
		}
		if err != nil && !wasLost {
			lost(err)
		}
		wasLost = err != nil
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reconnectDelay):
		}
	}
}

// remember records some rows, and returns them.
func (l *listing) remember(rows []Row) []Row {
	for _, row := range rows {
		l.known[row.Object.GetUID()] = row
		if row.Change == watch.Deleted {
			delete(l.known, row.Object.GetUID())
		}
	}
	return rows
}

// relist reports what has changed while there was no watch.
func (l *listing) relist(ctx context.Context, changed func([]Row) error) error {
	rows, err := l.list(ctx)
	if err != nil {
		return err
	}
	var changes []Row
	present := map[types.UID]bool{}
	for _, row := range rows {
		present[row.Object.GetUID()] = true
		old, found := l.known[row.Object.GetUID()]
		if found {
			row.Change = watch.Modified
		}
		if !found || old.Object.GetResourceVersion() != row.Object.GetResourceVersion() {
			changes = append(changes, row)
		}
	}
	for uid, old := range l.known {
		if !present[uid] {
			old.Change = watch.Deleted
			changes = append(changes, old)
		}
	}
	return changed(changes)
}

// watch returns nil when the server ends the watch, as it does from time to time.
func (l *listing) watch(ctx context.Context, changed func([]Row) error) error {
	stream, err := l.request().Param("watch", "true").Param("resourceVersion", l.version).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var event metav1.WatchEvent
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if watch.EventType(event.Type) == watch.Error {
			failure := &apierrors.StatusError{}
			return cmp.Or[error](json.Unmarshal(event.Object.Raw, &failure.ErrStatus), failure)
		}
		rows, metadata, err := l.decode(event.Object.Raw, watch.EventType(event.Type))
		if err == nil {
			err = changed(rows)
		}
		if err != nil {
			return err
		}
		l.version = cmp.Or(metadata.ResourceVersion, l.version)
	}
}
