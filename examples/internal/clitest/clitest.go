// Package clitest runs an example's command line from its tests.
//
//   - To run a command in the test's own process, see [Report].
//   - To play builds for different processors against each other, see [AcrossProcessors].
package clitest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/examples/internal/cli"
)

// Report runs a command line, which is split at spaces, with any further arguments and -json. It requires success, and
// returns what was printed. It borrows os.Stdout, so the test must not be parallel.
func Report[R any](t *testing.T, program cli.Program, line string, more ...string) (report R) {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	defer out.Close()
	stdout := os.Stdout
	os.Stdout = out
	defer func() { os.Stdout = stdout }()

	require.NoError(t, program.Run(t.Context(), append(append(strings.Fields(line), more...), "-json")))
	printed, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(printed, &report))
	return report
}
