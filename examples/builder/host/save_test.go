package host_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/builder/host"
	"github.com/archenet/archenet/examples/builder/internal/towntest"
	"github.com/archenet/archenet/examples/builder/rules"
	"github.com/archenet/archenet/nettest"
)

func TestATownIsSavedAndLoadedAsANewMatch(t *testing.T) {
	m := towntest.Start(t, nettest.Good, 1)
	corner := rules.Spot{X: 3, Y: 3}
	_, err := archenet.Submit(m.Clients[0], rules.Pave{At: corner})
	require.NoError(t, err)
	m.Play(time.Second)
	m.Clients[0].Close()
	m.Play(time.Second)
	path := filepath.Join(t.TempDir(), "town")
	saved, err := m.Server.Save()
	require.NoError(t, err)
	require.NoError(t, saved.WriteFile(path))
	earned := towntest.Stock(m.World).Earned

	saved, err = archenet.OpenSave(path)
	require.NoError(t, err)
	loaded, err := nettest.New(rules.NewGame(), nettest.Config{Server: archenet.ServerConfig{Load: saved}})
	require.NoError(t, err)
	host.Open(loaded.Server, loaded.World)
	m.Play(10 * time.Second)
	require.NoError(t, loaded.RunUntil(time.Minute, func() bool { return loaded.Server.Tick() == m.Server.Tick() }))
	assert.Equal(t, m.Server.StateHash(), loaded.Server.StateHash())
	assert.Greater(t, towntest.Stock(loaded.World).Earned, earned, "the haulers must have gone on")

	c, err := loaded.Join()
	require.NoError(t, err)
	require.NoError(t, loaded.RunUntil(time.Minute, func() bool { return c.SyncProgress() == 1 }))
	assert.Equal(t, rules.Road, towntest.Map(c.World).At(corner))
}
