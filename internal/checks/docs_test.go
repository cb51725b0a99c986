package checks

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/archenet/archenet"
	root   = "../.."
)

// run runs a command in dir, and returns its standard output.
func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s %v:\n%s%s", name, args, out, stderr.String())
	return string(out)
}

// files returns the content of each file in the module with this extension, by path.
func files(t *testing.T, extension string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata" || entry.Name() == "node_modules"):
			return filepath.SkipDir
		case filepath.Ext(path) == extension:
			content, err := os.ReadFile(path)
			found[path] = string(content)
			return err
		}
		return nil
	}))
	require.NotEmpty(t, found)
	return found
}

func squeezed(code string) string { return strings.Join(strings.Fields(code), " ") }

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func TestEveryCodeBlockInTheDocsIsCompiled(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, squeezed(source))
	}
	blocks := 0
	for path, page := range files(t, ".md") {
		for _, match := range goBlock.FindAllStringSubmatch(page, -1) {
			block := squeezed(match[1])
			quoted := slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, block) })
			assert.True(t, quoted, "%s has a block that is in no Go file; put it under docs/code, or under examples if it draws:\n%s", path, match[1])
			blocks++
		}
	}
	assert.Greater(t, blocks, 20)
	run(t, root, nil, "go", "vet", "./docs/...")
}

var (
	link    = regexp.MustCompile(`\]\(([^)\s:]*?)(?:#([^)\s]+))?\)`)
	fenced  = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notSlug = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "a link in %s", path)
			if match[2] == "" {
				continue
			}
			var anchors []string
			for _, title := range heading.FindAllStringSubmatch(pages[target], -1) {
				anchors = append(anchors, strings.ReplaceAll(notSlug.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, match[2], "a link in %s to %s", path, target)
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for path := range pages {
		if filepath.Base(filepath.Dir(path)) == "docs" {
			assert.Contains(t, pages[filepath.Join(root, "README.md")], "(docs/"+filepath.Base(path)+")")
		}
	}
}
