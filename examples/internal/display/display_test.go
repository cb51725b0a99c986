package display

import (
	"net"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALocalDisplayMustAnswer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only X11 can be missing")
	}
	prefix := filepath.Join(t.TempDir(), "X")
	display, err := net.Listen("unix", prefix+"7")
	require.NoError(t, err)
	defer display.Close()

	for _, name := range []string{":7", ":7.0", "unix:7", "localhost:10.0"} {
		assert.NoError(t, checkX11(name, prefix), name)
	}
	for _, name := range []string{"", ":8"} {
		assert.ErrorContains(t, checkX11(name, prefix), "no display", name)
	}
}
