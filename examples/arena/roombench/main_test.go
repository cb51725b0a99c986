//go:build unix

package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test's binary be the children.
func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestBotsPlayInRoomsAndOnALoneServer(t *testing.T) {
	if testing.Short() {
		t.Skip("it plays on the real clock")
	}
	r, err := measure(options{rooms: 2, alone: 1, warmUp: time.Second, duration: 3 * time.Second})
	require.NoError(t, err)
	assert.Equal(t, 12, r.bots.Moved)
	assert.Positive(t, r.host.UsedInputs)
	assert.Positive(t, r.host.Due)

	var printed strings.Builder
	r.print(&printed)
	assert.Regexp(t, `a room's CPU over a lone server's: \d+\.\d\d\n`, printed.String())
}
