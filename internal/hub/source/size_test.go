package source

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"fedstack.io/fedstack/internal/chart/renderer"
	"fedstack.io/fedstack/internal/core/plan"
)

// paddingRenderer makes each result a fifth of a stack's limit. All share the same bytes.
type paddingRenderer struct {
	*scriptedPeers
	object json.RawMessage
}

func newPaddingRenderer(peers *scriptedPeers) paddingRenderer {
	return paddingRenderer{peers, append(configMapJSON("a"), strings.Repeat(" ", plan.MaxBytes/5)...)}
}

func (r paddingRenderer) RenderChart(_ context.Context, request renderer.ChartRequest, _ renderer.Lookup) (renderer.ChartResult, error) {
	return renderer.ChartResult{Objects: []json.RawMessage{r.object}}, r.run(request.Archive)
}

func (r paddingRenderer) BuildManifests(context.Context, renderer.SourceRequest) ([]json.RawMessage, error) {
	return []json.RawMessage{r.object}, nil
}

// numbered returns members that each have their number in place of #.
func numbered(count int, member string) string {
	members := make([]string, count)
	for i := range members {
		members[i] = strings.ReplaceAll(member, "#", fmt.Sprint(i))
	}
	return strings.Join(members, ", ")
}

func TestOutlinesStopAtTheLimitOfAStack(t *testing.T) {
	const member = `{name: web#, chart: {url: "oci://registry/web", version: 1.x, releaseName: web#}}`
	inWorld(t, func(w *world) {
		w.publish(map[string]string{"1.x": "1.1.0"})
		w.loader.Renderer = newPaddingRenderer(w.peers)
		w.apply("%s", numbered(20, member))
		w.wait(time.Hour)
		w.expectState("stalled: " + errStackTooLarge.Error())
		if calls := w.peers.takeCalls(); calls[1] > 5+maxOutlinesAtOnce || len(w.resolver.outlines) > 0 {
			t.Errorf("the renderer was called %d times, and %d outlines are held", calls[1], len(w.resolver.outlines))
		}

		w.loader.Renderer = w.peers
		w.apply("%s", numbered(20, member))
		w.expectState("ready")
	})
}

func TestArtifactsStopAtTheLimitOfAStack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.loader.Renderer = newPaddingRenderer(w.peers)
		w.commit("a")
		w.apply("%s", numbered(6, "{name: app#, artifact: {sourceRef: {kind: GitRepository, name: git}, path: app#}}"))
		w.expectState("stalled: member app", errStackTooLarge.Error())
	})
}
