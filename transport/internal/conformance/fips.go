package conformance

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// UnderFIPSOnly runs test under GODEBUG=fips140=only. That can be set only when a process starts, so it
// starts the test binary again for t alone.
func UnderFIPSOnly(t *testing.T, test func()) {
	if os.Getenv("GODEBUG") == "fips140=only" {
		test()
		return
	}
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	command.Env = append(os.Environ(), "GODEBUG=fips140=only")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
}
