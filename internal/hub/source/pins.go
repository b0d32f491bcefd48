package source

import (
	"context"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/types"

	"fedstack.io/fedstack/internal/core/plan"
	"fedstack.io/fedstack/internal/hub/revisionstore"
)

// storedRevisions reads a stack's revisions for one call of Resolve. It reads nothing until it is asked.
type storedRevisions struct {
	ctx   context.Context //nolint:containedctx // It lasts for one call.
	store Revisions
	stack types.NamespacedName

	listed bool
	// newestFirst has the hashes.
	newestFirst []string
	opened      map[string]*plan.Revision
	// err is the first failure to read. Nothing that was decided after it may be kept.
	err error
}

func (s *storedRevisions) hashes() []string {
	if s.listed || s.store == nil {
		return s.newestFirst
	}
	var history revisionstore.History
	history, s.err = s.store.History(s.ctx, s.stack)
	s.listed, s.opened = true, map[string]*plan.Revision{}
	for _, record := range history.Revisions {
		s.newestFirst = append(s.newestFirst, record.Hash)
	}
	return s.newestFirst
}

// open returns nil for a revision that the stack does not have, or that is lost.
func (s *storedRevisions) open(hash string) *plan.Revision {
	if !slices.Contains(s.hashes(), hash) || s.err != nil {
		return nil
	}
	if revision, found := s.opened[hash]; found {
		return revision
	}
	revision, err := s.store.Open(s.ctx, s.stack, hash)
	if !revisionstore.IsLost(err) {
		s.err = err
	}
	s.opened[hash] = revision
	return revision
}

// newestHash is empty if the stack has no revision.
func (s *storedRevisions) newestHash() string {
	if hashes := s.hashes(); len(hashes) > 0 {
		return hashes[0]
	}
	return ""
}

func (s *storedRevisions) newest() *plan.Revision { return s.open(s.newestHash()) }

// pin returns what the most recent revision with a member's location has for it, or nil.
func (s *storedRevisions) pin(member *packageMember) (pinned *content, isNewest bool) {
	for age, hash := range s.hashes() {
		if revision := s.open(hash); revision != nil {
			if stored, objects, found := revision.Pinned(member.Member); found {
				if stored.Emptied {
					objects = nil
				}
				return &content{Origin: stored.Origin, archive: stored.Archive, objects: objects}, age == 0
			}
		}
	}
	return nil, false
}

// pinAbove returns the member's pin if a lookup has found a lower version. An older revision's pin does not count if the
// stack has since been moved to that very version.
func (s *storedRevisions) pinAbove(member *packageMember, found *content) *content {
	if !picksHighestVersion(member) {
		return nil
	}
	pinned, isNewest := s.pin(member)
	if pinned == nil || !isLower(found.Version, pinned.Version) {
		return nil
	}
	if newest := s.newest(); !isNewest && newest != nil && newest.Origins()[member.Name].Digest == found.Digest {
		return nil
	}
	return pinned
}

// picksHighestVersion is false for a tag or a digest in the URL, and for a Flux source. Those may move to any version.
func picksHighestVersion(member *packageMember) bool {
	repository, isOCI := strings.CutPrefix(member.location.URL, "oci://")
	_, path, _ := strings.Cut(repository, "/")
	return member.location.URL != "" && (!isOCI || !strings.ContainsAny(path, ":@"))
}

func isLower(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.LessThan(b)
}
