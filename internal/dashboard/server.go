package dashboard

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"net"
	"net/http"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"fedstack.io/fedstack/internal/view/live"
	"fedstack.io/fedstack/internal/view/mirror"
	"fedstack.io/fedstack/internal/view/query"
)

//go:embed static
var static embed.FS

const (
	readHeaderTimeout = 10 * time.Second
	// requestTimeout bounds what is asked of the hub or a cluster for one answer.
	requestTimeout = time.Minute
)

// Queries answers what needs the system namespace. A *query.Client is one.
type Queries interface {
	Clusters(ctx context.Context, namespace string) ([]query.Cluster, error)
	Objects(ctx context.Context, stack client.ObjectKey, cluster, member string) ([]query.Object, error)
	Manifest(ctx context.Context, stack client.ObjectKey, cluster, objectID string) (string, error)
	CompareRevisions(ctx context.Context, stack client.ObjectKey, from, to int64, cluster string) ([]query.Difference, error)
}

// Options say what a Server shows, and how it reaches it.
type Options struct {
	Hub client.WithWatch
	// HubName is shown in the page's header.
	HubName string
	// Scope has a SystemNamespace if the user may watch the clusters. Otherwise Queries is asked for them.
	Scope   mirror.Options
	Queries Queries
	// HubEvents reads the hub as Hub does.
	HubEvents *live.Cluster
	// Connect returns the user's own way to the joined clusters.
	Connect func(joined []query.Cluster) *live.Fleet
	Clock   clock.PassiveClock
}

// Server is one run of the dashboard, with a token of its own.
type Server struct {
	Options
	token    string
	mirror   *mirror.Mirror
	clusters *background[string, []query.Cluster]
	objects  *background[placementKey, []query.Object]
}

// placementKey is a stack in one cluster.
type placementKey struct {
	stack   client.ObjectKey
	cluster string
}

// NewServer returns a Server that has sent no request yet.
func NewServer(options Options) *Server {
	s := &Server{Options: options, token: rand.Text(), mirror: mirror.New(options.Hub, options.Scope)}
	s.clusters = newBackground(s.Clock, s.mirror.Notify, s.Queries.Clusters)
	s.objects = newBackground(s.Clock, s.mirror.Notify, func(ctx context.Context, key placementKey) ([]query.Object, error) {
		return s.Queries.Objects(ctx, key.stack, key.cluster, "")
	})
	return s
}

// URL returns the address of the page, with the token.
func (s *Server) URL(listener net.Listener) string {
	return "http://" + listener.Addr().String() + "/?token=" + s.token
}

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.mirror.Run(ctx)
	server := &http.Server{Handler: guard(s.token, s.routes()), ReadHeaderTimeout: readHeaderTimeout}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // Serve reports what matters.
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	const stack = "/api/stacks/{namespace}/{name}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, static, "static/index.html") })
	mux.HandleFunc("GET "+staticPrefix+"{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, static, "static/"+r.PathValue("file"))
	})
	mux.HandleFunc("GET /api/watch", s.watch)
	mux.Handle("GET /api/fleet", answer(s, s.getFleet))
	mux.Handle("GET /api/dependencies", answer(s, s.getDependencies))
	mux.Handle("GET /api/clusters", answer(s, s.getClusters))
	mux.Handle("GET /api/clusters/{name}", answer(s, s.getCluster))
	mux.Handle("GET "+stack, answer(s, s.getStack))
	mux.Handle("GET "+stack+"/rollout", answer(s, s.getRollout))
	mux.Handle("GET "+stack+"/difference", answer(s, s.getDifference))
	mux.Handle("GET "+stack+"/manifest", answer(s, s.getManifest))
	mux.Handle("GET "+stack+"/events", answer(s, s.getEvents))
	mux.Handle("POST "+stack+"/actions", answer(s, s.postAction))
	return mux
}
