package plan

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/apicatalog"
	"fedstack.io/fedstack/internal/util/text"
	"fedstack.io/fedstack/internal/util/tree"
	"fedstack.io/fedstack/scheduler"
)

const (
	// ConfigHashAnnotation on a pod template changes with the ConfigMaps and Secrets of the stack that it names.
	ConfigHashAnnotation = "fedstack.io/config-hash"
	// sharedConfigHashPrefix and an AnnotationSuffix take its place on a Shared workload, where each stack needs its own.
	sharedConfigHashPrefix = "config-hash.fedstack.io/"
)

func (r *Revision) restartsOnConfigChange(member *compiledMember) bool {
	return ptr.Deref(member.RestartOnConfigChange, r.stored.RestartOnConfigChange)
}

// addConfigHashes annotates the pod templates of the members with restartOnConfigChange. A change to the hash's
// input restarts all those workloads, so stored values pin it.
func (in RenderInput) addConfigHashes(revision *Revision, rendered *renderedAssignment) {
	restarting := map[string]bool{}
	for _, member := range revision.members {
		if revision.restartsOnConfigChange(member) {
			restarting[member.Name] = true
		}
	}
	if len(restarting) == 0 {
		return
	}
	configs := map[ID]*Node{}
	for _, node := range rendered.nodes {
		if isRestartingConfig(node.ID, node.Hook) {
			configs[node.ID] = node
		}
	}
	dataHashOf := memoize(hashOfData)
	for _, node := range rendered.nodes {
		if !restarting[node.Member] {
			continue
		}
		named := map[string]string{}
		for _, id := range restartingReferences(node) {
			if config := configs[id]; config != nil {
				named[id.Key()] = config.keyed(dataHashOf(config))
			}
		}
		if len(named) == 0 {
			continue
		}
		// With the key, someone who can read only the workload cannot test guesses at a Secret's values.
		mac := hmac.New(sha256.New, []byte(in.Access.ClusterUID))
		for _, key := range slices.Sorted(maps.Keys(named)) {
			fmt.Fprintln(mac, key, named[key])
		}
		annotation, hash := ConfigHashAnnotation, text.Hash(mac.Sum(nil))
		if node.Policy.Ownership == v1alpha1.OwnershipShared {
			annotation = sharedConfigHashPrefix + AnnotationSuffix(in.Stack)
		}
		node.Object = &unstructured.Unstructured{Object: tree.Pointer{"spec", "template", "metadata", "annotations", annotation}.Set(node.Object.Object, hash)}
		node.Hash = text.Hash([]byte(node.Hash + " " + hash))
	}
}

// restartingConfigHashes returns the hashes of the ConfigMaps and Secrets, in any member, whose changes restart a
// member's workloads in a cluster.
func (r *Revision) restartingConfigHashes(member *compiledMember, cluster scheduler.Cluster) (hashes []string) {
	if !r.restartsOnConfigChange(member) {
		return nil
	}
	// An object that fails to render is returned as it is written.
	named := sets.New[ID]()
	for i := range member.contents {
		content, _ := member.renderObject(i, cluster)
		named.Insert(restartingReferences(&Node{ID: r.assumedID(content), Content: content})...)
	}
	for _, other := range r.members {
		for i, written := range other.contents {
			if id := r.assumedID(written); isRestartingConfig(id, written.Hook) && named.Has(id) {
				content, _ := other.renderObject(i, cluster)
				hashes = append(hashes, id.Key()+" "+hashOfData(&Node{Content: content}))
			}
		}
	}
	return hashes
}

// isRestartingConfig is true for a ConfigMap or a Secret whose new content an upgrade applies before the workloads.
func isRestartingConfig(id ID, hook *Hook) bool {
	isUpdated := hook == nil || hook.EventIn(Upgrade, PhasePre) != "" || hook.EventIn(Upgrade, PhaseMain) != ""
	return isUpdated && (id.GroupKind == configMapKind || id.GroupKind == SecretKind)
}

// restartingReferences returns the objects that a workload's pods name, if a change to its pod template replaces them.
func restartingReferences(node *Node) []ID {
	podSpec := tree.Object(node.Object.Object, "spec", "template", "spec")
	rolls := node.ID.Group == "apps" && node.ID.Kind != "ReplicaSet" || !apicatalog.IsBuiltInGroup(node.ID.Group)
	if !rolls || podSpec["containers"] == nil || hasFinitePods(node) || node.Hook != nil {
		return nil
	}
	return podReferences(node.ID, podSpec)
}

// hashOfData hashes what pods see of a ConfigMap or a Secret. A change to an ignored value is not applied, so it
// does not count.
func hashOfData(config *Node) string {
	object := config.Object.Object
	for _, pointer := range config.Policy.IgnoredFields {
		object = pointer.Omit(object)
	}
	data := tree.Map{}
	for _, field := range []string{"data", "binaryData"} {
		if entries := tree.Object(object, field); len(entries) > 0 {
			data[field] = entries
		}
	}
	return hashOf(data)
}
