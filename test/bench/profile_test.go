package bench

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"fedstack.io/fedstack/test/sandbox"
)

var profiles = flag.String("profiles", "", "A directory for profiles of the controller and the hub. Taking them changes the figures.")

// withProfiler adds to a controller's flags what -profiles needs.
func withProfiler(flags ...string) []string {
	if *profiles == "" {
		return flags
	}
	return append(flags, sandbox.PprofFlag)
}

// profileCPU profiles the controller and the hub's API server for a while, in the background.
func (h *harness) profileCPU(name string, duration time.Duration) {
	if *profiles == "" {
		return
	}
	hub, err := rest.HTTPClientFor(h.Hub.Config)
	h.must(err)
	controller, path := "http://"+h.Controller().Pprof, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", duration.Seconds())
	var running errgroup.Group
	running.Go(func() error { return h.saveProfile(name+".cpu", http.DefaultClient, controller+path) })
	running.Go(func() error { return h.saveProfile(name+".hub.cpu", hub, h.Hub.Config.Host+path) })
	h.Cleanup(func() {
		if err := running.Wait(); err != nil {
			h.Log(err)
		}
	})
}

func (h *harness) profileHeap(name string) {
	if *profiles != "" {
		h.must(h.saveProfile(name+".heap", http.DefaultClient, "http://"+h.Controller().Pprof+"/debug/pprof/heap?gc=1"))
		h.must(h.saveProfile(name+".metrics", http.DefaultClient, h.Controller().Metrics))
	}
}

func (h *harness) saveProfile(name string, client *http.Client, url string) error {
	profile, err := download(context.WithoutCancel(h.Context()), client, url)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profiles, strings.ReplaceAll(h.Name(), "/", "-")+"-"+name), profile, 0o600)
}

func download(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
