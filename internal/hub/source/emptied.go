package source

import (
	"cmp"
	"fmt"
	"maps"
)

// keepEmptied compiles a candidate again if an artifact has lost all its objects, as happens when its directory is moved.
// The member then has those of the newest revision, and fails in each cluster. The stack is refused if they cannot be
// kept in that way, and by a command, which has no cluster's status to say it in.
func (p *pass) keepEmptied(c *candidate, found *Found, contents map[string]*content) {
	var refusal error
	mayKeep, withKept := !p.once, maps.Clone(contents)
	for _, member := range p.members {
		if member.Artifact == nil || member.Artifact.AllowEmpty || len(contents[member.Name].objects) > 0 {
			continue
		}
		newest := p.stored.newest()
		if newest == nil {
			return
		}
		_, before, _ := newest.Pinned(member.Member)
		if len(before) == 0 {
			before = newest.SourceObjectsOf(member.Name)
		}
		if len(before) == 0 && !newest.HasObjects(member.Name) {
			continue
		}
		const format = "member %s: %s now gives no objects, so those that it had are kept: set allowEmpty to remove them"
		refusal = cmp.Or(refusal, fmt.Errorf(format, member.Name, member.describe()))
		mayKeep = mayKeep && len(before) > 0
		withKept[member.Name] = &content{Origin: contents[member.Name].Origin, objects: before, emptied: true}
	}
	if refusal == nil {
		return
	}
	if c.revision, c.err = found.compileWith(withKept); c.err != nil || !mayKeep {
		c.revision, c.err = nil, refusal
	}
}
