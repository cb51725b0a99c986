package checks

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists the packages from the bottom up. Each imports only those before it.
var layers = []string{
	"wire", "transport", "ecs", "inputlog", "replication", "prediction", "replay", "internal/audit", ".", "nettest",
	"transport/ws", "transport/webtransport", "physics/box2d", "ticket", "access", "rooms", "metrics", "lobby", "agones",
}

// importGraph has what each folder's files import on any platform, tests aside. The module's own packages go by folder.
type importGraph map[string][]string

func readImports(t *testing.T) importGraph {
	graph := importGraph{}
	for name, source := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		require.NoError(t, err)
		folder, err := filepath.Rel(root, filepath.Dir(name))
		require.NoError(t, err)
		folder = filepath.ToSlash(folder)
		imports := graph[folder]
		for _, spec := range file.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			if path == module {
				path = "."
			}
			imports = append(imports, strings.TrimPrefix(path, module+"/"))
		}
		graph[folder] = imports
	}
	for _, layer := range layers {
		require.Contains(t, graph, layer)
	}
	return graph
}

// of returns what a package imports, itself or through internal packages, which count with their importers.
func (g importGraph) of(folder string) (imports []string) {
	for _, path := range g[folder] {
		imports = append(imports, path)
		if isInternal(path) && !slices.Contains(layers, path) {
			imports = append(imports, g.of(path)...)
		}
	}
	return imports
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

func within(path, prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") }

func isProgram(folder string) bool {
	return within(folder, "examples") || within(folder, "docs") || within(folder, "bench") || within(folder, "integration")
}

func TestAPackageImportsOnlyThoseBeneathIt(t *testing.T) {
	graph := readImports(t)
	for folder := range graph {
		assert.True(t, slices.Contains(layers, folder) || isInternal(folder) || isProgram(folder), "%s has no place among the layers", folder)
	}
	for i, layer := range layers {
		for _, path := range graph.of(layer) {
			assert.False(t, slices.Index(layers, path) >= i || isProgram(path), "%s imports %s", layer, path)
		}
	}
}

func TestAPackageKnowsNothingOfWhatIsNotItsJob(t *testing.T) {
	const arche, modeller, tests = "github.com/mlange-42/arche", "github.com/mlange-42/arche-model", "github.com/stretchr/testify"
	sockets := []string{"net", "transport"}
	strangers := map[string][]string{
		"wire": append(sockets, arche), "transport": {arche}, "ecs": sockets, "inputlog": append(sockets, "replication"),
		"replication": append(sockets, "inputlog"), "prediction": sockets, "replay": sockets, "internal/audit": sockets,
	}
	graph := readImports(t)
	for _, layer := range layers {
		for _, path := range graph.of(layer) {
			for _, stranger := range append(strangers[layer], modeller, tests) {
				assert.False(t, within(path, stranger), "%s imports %s", layer, path)
			}
		}
	}
}

func TestEachPartOfReplicationImportsOnlyThePartsThatItNeeds(t *testing.T) {
	const prefix = "replication/internal/"
	allowed := map[string][]string{
		"bitset":   nil,
		"store":    nil,
		"view":     {"store"},
		"codec":    {"bitset", "store"},
		"capture":  {"bitset", "store", "codec"},
		"interest": {"bitset", "store", "capture"},
		"send":     {"bitset", "store", "codec", "capture", "interest"},
		"receive":  {"bitset", "store", "codec"},
		"mirror":   {"bitset", "store", "codec", "receive", "view"},
	}
	graph := readImports(t)
	for part := range allowed {
		require.Contains(t, graph, prefix+part)
	}
	for folder, imports := range graph {
		part, isPart := strings.CutPrefix(folder, prefix)
		if !isPart {
			continue
		}
		assert.Contains(t, allowed, part, "%s has no place among replication's parts", folder)
		for _, path := range imports {
			if other, isPart := strings.CutPrefix(path, prefix); isPart {
				assert.Contains(t, allowed[part], other, "%s imports %s", folder, path)
			}
		}
	}
}

// With kcp-go held in an internal package of the transport, the root cannot name its types.
func TestEachHeavyDependencyHasOneHomeInTheLibrary(t *testing.T) {
	homes := map[string][]string{
		"github.com/hajimehoshi/ebiten": nil,
		"github.com/prometheus":         {"metrics"},
		"github.com/coder/websocket":    {"transport/ws"},
		"github.com/xtaci/kcp-go":       {"transport/internal/arq"},
		"github.com/ByteArena/box2d":    {"physics/box2d"},
		"github.com/quic-go":            {"transport/webtransport"},
		"github.com/golang-jwt":         {"ticket"},
	}
	graph := readImports(t)
	for dependency, home := range homes {
		var importers []string
		for folder, imports := range graph {
			if !isProgram(folder) && slices.ContainsFunc(imports, func(path string) bool { return within(path, dependency) }) {
				importers = append(importers, folder)
			}
		}
		assert.Equal(t, home, importers, dependency)
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	for folder, imports := range readImports(t) {
		for _, path := range imports {
			isPrivate := isInternal(path) && !within(path, "examples")
			assert.False(t, (within(folder, "examples") || within(folder, "docs")) && isPrivate, "%s imports %s", folder, path)
		}
	}
}
