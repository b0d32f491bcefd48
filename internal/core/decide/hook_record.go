package decide

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fedstack.io/fedstack/apis/v1alpha1"
	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/util/text"
)

const (
	// hooksAnnotation holds the record on a binding. It is not in the status, which a restore drops.
	hooksAnnotation = "fedstack.io/hooks"
	// maxStayingHooks bounds the size of the record, over all groups.
	maxStayingHooks = 1000
	// attemptSeparator separates the two parts of a hook's run hash. See GroupRecord.runHash.
	attemptSeparator = "."
)

// HookRecord says how far each hook group of a stack has come in one cluster. A phase starts only once it is stored,
// so that no restart repeats an earlier one. A group that never had a hook has no entry.
type HookRecord struct {
	// groups has the entries by the key of their group.
	groups map[string]GroupRecord
	// droppedAttempt is the highest Attempt of the entries that have been dropped.
	droppedAttempt int64
}

// storedHookRecord is part of the stored format. The entry of the stack's own group is at the top level.
type storedHookRecord struct {
	*GroupRecord
	Groups         map[string]GroupRecord `json:"groups,omitempty"`
	DroppedAttempt int64                  `json:"droppedAttempt,omitempty"`
}

// GroupRecord is the entry of one group in a HookRecord. Its form is part of the stored format.
type GroupRecord struct {
	// GroupContent is what the operation is for.
	plan.GroupContent
	Operation plan.Operation `json:"operation"`
	Phase     plan.Phase     `json:"phase"`
	// Run numbers the operations for which Helm's hooks run, and Attempt numbers the revisions. Both only grow.
	Run     int64 `json:"run"`
	Attempt int64 `json:"attempt"`
	// Staying has the keys of the hooks that have been created, and are created again if someone deletes them.
	Staying []string `json:"staying,omitempty"`
	// NeverReady is true during the removal of a group that had not finished its install.
	NeverReady bool `json:"neverReady,omitempty"`
}

// HookState is what a binding says about its stack's hooks.
type HookState struct {
	HookRecord
	// Installing is true if the stack is known never to have been ready in the cluster.
	Installing bool
}

// HookStateOf reads a binding's record.
func HookStateOf(binding *v1alpha1.StackBinding) (HookState, error) {
	state := HookState{Installing: binding.Status.Installing}
	encoded := binding.Annotations[hooksAnnotation]
	if encoded == "" {
		return state, nil
	}
	var stored storedHookRecord
	if err := json.Unmarshal([]byte(encoded), &stored); err != nil {
		return state, fmt.Errorf("annotation %s is damaged, so it is not known which hooks have run: %w", hooksAnnotation, err)
	}
	state.HookRecord = HookRecord{groups: stored.Groups, droppedAttempt: stored.DroppedAttempt}
	if stored.GroupRecord != nil {
		state.HookRecord = state.with(plan.OwnHookGroup, *stored.GroupRecord)
	}
	return state, nil
}

// Store puts the record on a binding.
func (r HookRecord) Store(binding *v1alpha1.StackBinding) {
	stored := storedHookRecord{Groups: maps.Clone(r.groups), DroppedAttempt: r.droppedAttempt}
	if own, found := r.groups[plan.OwnHookGroup]; found {
		stored.GroupRecord = &own
		delete(stored.Groups, plan.OwnHookGroup)
	}
	encoded, _ := json.Marshal(stored) //nolint:errchkjson // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&binding.ObjectMeta, hooksAnnotation, string(encoded))
}

// with returns a copy with another entry for a group. The zero entry drops the one that the group has.
func (r HookRecord) with(key string, entry GroupRecord) HookRecord {
	groups := make(map[string]GroupRecord, len(r.groups)+1)
	maps.Copy(groups, r.groups)
	if entry.exists() {
		groups[key] = entry
	} else {
		r.droppedAttempt = max(r.droppedAttempt, groups[key].Attempt)
		delete(groups, key)
	}
	r.groups = groups
	return r
}

// nextAttempt returns a number that no group has had. The outcomes of runs outlast their group's entry, and must not
// count for a group that comes back, or for a hook that moves to another.
func (r HookRecord) nextAttempt() int64 {
	last := r.droppedAttempt
	for _, entry := range r.groups {
		last = max(last, entry.Attempt)
	}
	return last + 1
}

func (r GroupRecord) exists() bool { return r.Operation != "" }

// isInstalling reports whether the entry is that of an install that has not finished.
func (r GroupRecord) isInstalling() bool {
	return r.Operation == plan.Install && r.Phase != plan.PhaseDone
}

// isFor reports whether the entry's operation is the one that a plan asks of a group.
func (r GroupRecord) isFor(group *plan.HookGroup) bool {
	sameObjects := r.Render == group.Content.Render || r.Digest == group.Content.Digest
	return r.exists() && r.Revision == group.Content.Revision && sameObjects && group.Leaving == (r.Operation == plan.Uninstall)
}

// operationFor returns the operation that a new revision calls for, and whether that continues the entry's own.
func (r GroupRecord) operationFor(content plan.GroupContent) (operation plan.Operation, continues bool) {
	unchanged := content.Digest == r.Digest
	switch {
	case r.Phase != plan.PhaseDone && (r.Operation == plan.Install || unchanged):
		return r.Operation, true
	case unchanged:
		return plan.Resync, false
	case content.Number < r.Number:
		return plan.Rollback, false
	}
	return plan.Upgrade, false
}

// begin returns the entry at the start of an operation.
func (r GroupRecord) begin(group *plan.HookGroup, operation plan.Operation, continues bool, attempt int64) GroupRecord {
	r.GroupContent, r.Operation, r.Phase, r.Attempt = group.Content, operation, "", attempt
	if !continues {
		r.Run, r.NeverReady = attempt, false
	}
	return r.advance(group)
}

// advance returns the entry at the next phase that has something to wait for.
func (r GroupRecord) advance(group *plan.HookGroup) GroupRecord {
	hasHooks := func(phase plan.Phase) bool { return len(group.In(r.Operation, phase)) > 0 }
	remaining := plan.Phases[slices.Index(plan.Phases, r.Phase)+1:]
	for i, phase := range remaining {
		// An install ends only when the objects are ready, and until then some delete policies wait.
		awaitsReady := phase == plan.PhasePostReady && r.Operation != plan.Uninstall && (r.Operation == plan.Install || r.Phase != "")
		if hasHooks(phase) || awaitsReady || phase == plan.PhaseMain && slices.ContainsFunc(remaining[i:], hasHooks) {
			r.Phase = phase
			return r
		}
	}
	r.Phase = plan.PhaseDone
	return r
}

// runHash identifies one run of a hook. A success is recorded under the part before the separator, and so holds for
// as long as the operation does. A failure is recorded under all of it, so that each revision tries again.
func (r GroupRecord) runHash(hook *plan.Node, phase plan.Phase) string {
	count, content := r.Run, hook.Hash
	if hook.Hook.Argo {
		count = r.Attempt
	}
	if hook.JobRunHash != "" {
		content = hook.JobRunHash
	}
	return text.Hash(fmt.Appendf(nil, "%s %s %d", content, phase, count)) + attemptSeparator + strconv.FormatInt(r.Attempt, 10)
}

// withoutAttempt returns the hash under which a success is recorded. The hash of an ordinary Job has no attempt.
func withoutAttempt(runHash string) string {
	hash, _, _ := strings.Cut(runHash, attemptSeparator)
	return hash
}

func stayingKey(id plan.ID) string { return text.Hash([]byte(id.Key()))[:8] }
