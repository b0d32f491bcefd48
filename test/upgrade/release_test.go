package upgrade

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"fedstack.io/fedstack/test/sandbox"
)

// release is a released commit, unpacked and built.
type release struct{ source, bin string }

func (r release) cli() string        { return filepath.Join(r.bin, "fedstackctl") }
func (r release) controller() string { return filepath.Join(r.bin, "fedstack-controller") }

func buildRelease(ctx context.Context, dir, commit string) (release, error) {
	bin, err := sandbox.BuildCommit(ctx, dir, commit, os.Stdout)
	return release{source: filepath.Join(filepath.Dir(bin), "source"), bin: bin}, err
}

func TestFindCommit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	g, dir := NewWithT(t), t.TempDir()
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	git := func(args ...string) string {
		printed, err := runIn(t.Context(), dir, "git", args...)
		g.Expect(err).NotTo(HaveOccurred())
		return printed
	}
	g.Expect(sandbox.FindCommit(t.Context(), dir, releases[0])).To(MatchError(ContainSubstring("as in an archive")))
	git("init")
	git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "--no-gpg-sign", "--no-verify", "--message=first")
	g.Expect(sandbox.FindCommit(t.Context(), dir, releases[0])).To(MatchError(ContainSubstring("git fetch --unshallow")))
	g.Expect(sandbox.FindCommit(t.Context(), dir, git("rev-parse", "HEAD"))).To(Succeed())
}
