package chartinput

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"fedstack.io/fedstack/internal/chart/chartfiles"
	"fedstack.io/fedstack/internal/chart/protocol"
)

const downloadTimeout = 2 * time.Minute

// Package is a chart that is stored on the hub.
type Package struct {
	Name, Version string
	Files         chartfiles.Files
	// Archive is the same for the same files, whatever their times, owners and order.
	Archive []byte
}

// Load packages the chart at a Reference's Path.
func Load(ctx context.Context, location string) (*Package, error) {
	files, err := readFiles(ctx, location)
	if err != nil {
		return nil, err
	}
	chart, err := files.Check()
	if err != nil {
		return nil, err
	}
	return &Package{Name: chart.Name, Version: chart.Version, Files: files, Archive: files.Pack(chart.Name)}, nil
}

func readFiles(ctx context.Context, location string) (chartfiles.Files, error) {
	if hasScheme(location) {
		return download(ctx, location)
	}
	if filepath.Base(location) == chartfiles.MetadataFile {
		location = filepath.Dir(location)
	}
	if info, err := os.Stat(location); err == nil && info.IsDir() {
		// This comes first, so that a wrong directory is not read to its end.
		if _, err := os.Stat(filepath.Join(location, chartfiles.MetadataFile)); err != nil {
			return nil, errors.New("it has no Chart.yaml, so it is not a chart: for plain manifests, use -f")
		}
		return readDirectory(location)
	}
	archive, err := os.ReadFile(location)
	if err != nil {
		return nil, err
	}
	return chartfiles.Unpack(archive)
}

func download(ctx context.Context, url string) (chartfiles.Files, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// Otherwise the client would decompress an archive that is served with a Content-Encoding.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	r := chartfiles.NewReader(protocol.MaxUnpackedBytes)
	return r.Files, r.AddArchive("", response.Body)
}
