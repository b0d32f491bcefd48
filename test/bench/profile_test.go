package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"fedstack.io/fedstack/test/sandbox"
)

var profiles = flag.String("profiles", "", "A directory for profiles of the controller. Taking them changes the figures.")

// withProfiler adds to a controller's flags what -profiles needs.
func withProfiler(flags ...string) []string {
	if *profiles == "" {
		return flags
	}
	return append(flags, sandbox.PprofFlag)
}

// profileCPU profiles the controller for a while, in the background.
func (h *harness) profileCPU(name string, duration time.Duration) {
	if *profiles == "" {
		return
	}
	done, url := make(chan error), fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%.0f", h.Controller().Pprof, duration.Seconds())
	go func() { done <- h.saveProfile(name+".cpu", url) }()
	h.Cleanup(func() {
		if err := <-done; err != nil {
			h.Log(err)
		}
	})
}

func (h *harness) profileHeap(name string) {
	if *profiles != "" {
		h.must(h.saveProfile(name+".heap", "http://"+h.Controller().Pprof+"/debug/pprof/heap?gc=1"))
	}
}

func (h *harness) saveProfile(name, url string) error {
	profile, err := h.download(url)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profiles, strings.ReplaceAll(h.Name(), "/", "-")+"-"+name), profile, 0o600)
}

func (h *harness) download(url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(h.Context(), http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
