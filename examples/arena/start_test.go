package main

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/transport"
)

func TestAServerThatCannotStartLeavesFilesAlone(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	file := filepath.Join(t.TempDir(), "precious")
	_, err = transport.LoadOrCreateIdentity(file)
	require.NoError(t, err)
	before, err := os.ReadFile(file)
	require.NoError(t, err)

	for wanted, flags := range map[string][]string{
		"-metrics: listen":            {"-metrics", busy.Addr().String()},
		"-record names the -identity": {"-identity", file},
	} {
		line := append([]string{"server", "-listen", "127.0.0.1:0", "-duration", "10ms", "-record", file, "-overwrite"}, flags...)
		assert.ErrorContains(t, new(arena).program().Run(t.Context(), line), wanted)
		after, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, before, after)
	}
}
