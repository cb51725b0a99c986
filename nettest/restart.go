package nettest

import (
	"errors"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

// dialer reaches whichever server the match has at the time.
type dialer[I any] struct {
	match  *Match[I]
	shaper *transport.Shaper
}

func (d dialer[I]) Dial() transport.Conn { return d.match.Network.Dialer(d.shaper).Dial() }

// Stop takes the server away without a word, as if its process had been killed. Time then passes for the clients alone.
// For a deploy instead of a crash, call [archenet.Server.HandOver] first.
func (m *Match[I]) Stop() {
	if !m.isDown {
		m.isDown, m.Network = true, transport.NewMemory(m.config.Server.Limits)
	}
}

// Restart stops the server, and restores a save in a new one at the same address, in a new world. Its game may be another
// build, which later calls of [Match.Join] then use too. Give the new Server its hooks before time passes.
func (m *Match[I]) Restart(game *archenet.Game[I], save *archenet.Save) error {
	if m.config.Judge {
		return errors.New("nettest: a judge follows one server: leave Config.Judge off in a match that restarts")
	}
	m.Stop()
	config, world := m.config.Server, m.newWorld()
	config.Restore, config.Load = save, nil
	server, err := archenet.NewServer(game, world, config)
	if err != nil {
		return err
	}
	server.Accept(m.Network)
	m.Server, m.World, m.game, m.isDown = server, world, game, false
	return nil
}
