package flux

import (
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// gitEnv keeps the user's own configuration out.
var gitEnv = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// gitRepository has one branch, main, which git http-backend serves.
type gitRepository struct {
	dir, url string
}

func startGitRepository() gitRepository {
	GinkgoHelper()
	git, err := exec.LookPath("git")
	Expect(err).NotTo(HaveOccurred())
	root := GinkgoT().TempDir()
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: append([]string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}, gitEnv...),
	})
	DeferCleanup(server.Close)
	r := gitRepository{dir: filepath.Join(root, "shop"), url: server.URL + "/shop"}
	Expect(os.Mkdir(r.dir, 0o750)).To(Succeed())
	r.git("init", "--initial-branch=main")
	return r
}

func (r gitRepository) git(args ...string) string {
	GinkgoHelper()
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Env = r.dir, append(os.Environ(), gitEnv...)
	printed, err := command.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", printed)
	return strings.TrimSpace(string(printed))
}

// commit writes files, and returns the commit's hash.
func (r gitRepository) commit(files map[string]string) string {
	GinkgoHelper()
	for name, content := range files {
		path := filepath.Join(r.dir, name)
		Expect(os.MkdirAll(filepath.Dir(path), 0o750)).To(Succeed())
		Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	}
	r.git("add", "--all")
	r.git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Change files")
	return r.git("rev-parse", "HEAD")
}
