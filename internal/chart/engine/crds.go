package engine

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"fedstack.io/fedstack/internal/chart/protocol"
	"fedstack.io/fedstack/internal/kube/manifest"
	"fedstack.io/fedstack/internal/util/tree"
)

// crdFile is the content of one or more files of crds/.
type crdFile struct {
	objects []json.RawMessage
	// apis is what a cluster serves once it has them.
	apis []string
}

// crdsOf returns crds/ of a chart and of the subcharts that it still has.
func (l *loadedChart) crdsOf(c *chart.Chart) (*crdFile, error) {
	all := &crdFile{}
	// A subchart under two aliases brings its CRDs twice.
	seen := map[string]bool{}
	for _, crd := range c.CRDObjects() {
		parsed := l.crds[crd.File]
		if parsed == nil {
			var err error
			if parsed, err = parseCRDFile(filepath.ToSlash(crd.Filename), crd.File.Data); err != nil {
				return nil, err
			}
			l.crds[crd.File] = parsed
		}
		for _, object := range parsed.objects {
			if !seen[string(object)] {
				seen[string(object)] = true
				all.objects = append(all.objects, object)
			}
		}
		all.apis = append(all.apis, parsed.apis...)
	}
	return all, nil
}

// answerUnserved finds nothing of a kind that the cluster will serve only once it has these CRDs. Helm would have installed
// them by now.
func (f *crdFile) answerUnserved(served []string, ask askFunc) askFunc {
	return func(question protocol.Lookup) ([]byte, error) {
		api := question.APIVersion + "/" + question.Kind
		switch {
		case !slices.Contains(f.apis, api) || slices.Contains(served, api):
			return ask(question)
		case question.Name != "":
			return nil, nil
		}
		return json.Marshal(tree.Map{"apiVersion": question.APIVersion, "kind": question.Kind + "List", "items": []any{}})
	}
}

func parseCRDFile(name string, content []byte) (*crdFile, error) {
	var input manifest.Input
	if err := input.Add(manifest.File{Name: name}, bytes.NewReader(content)); err != nil {
		return nil, failf("", "%v", err)
	}
	documents, err := input.Parse()
	if err != nil {
		return nil, failf("", "%v", err)
	}
	parsed := &crdFile{}
	for _, document := range documents {
		object := document.Object.Object
		encoded, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		parsed.objects = append(parsed.objects, encoded)
		if document.Object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		for _, version := range tree.Objects(object, "spec", "versions") {
			if version["served"] == true {
				groupVersion := tree.String(object, "spec", "group") + "/" + tree.String(version, "name")
				parsed.apis = append(parsed.apis, groupVersion, groupVersion+"/"+tree.String(object, "spec", "names", "kind"))
			}
		}
	}
	return parsed, nil
}
