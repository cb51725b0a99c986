package archenet

import (
	"errors"
	"fmt"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/state"
)

// StateHash is a hash of the exact marked state of every networked entity, with their IDs.
func (s *Server[I]) StateHash() string { return s.sim.World.Hash(s.capture.Entities()) }

// Compare returns the first difference between the server's world and that of one of its clients in this process,
// views included, or nil. A client is ahead of the server and draws behind it, so they only match once the world is still.
// With [ServerConfig.MixedBuilds], it compares the types that are the same in both.
func (s *Server[I]) Compare(c *Client[I]) error {
	session := s.sessions.Find(c.Player())
	if session == nil || session.Peer == nil || c.State() != Playing {
		return errors.Join(fmt.Errorf("the client is %v", c.State()), c.Err())
	}
	seen := 0
	for id, e := range s.capture.Entities() {
		if !session.Peer.Sees(id) {
			continue
		}
		seen++
		mirrored := c.Entity(id)
		if !c.sim.World.Directory.Alive(mirrored) {
			return fmt.Errorf("entity %d is missing on the client", id)
		}
		copied := state.Copy{World: c.sim.World, Entity: mirrored, Owned: s.sharesConnection(s.sim.World.OwnerOf(e), session.ID), Predicted: c.predicts(mirrored)}
		if err := s.sim.World.Compare(e, copied); err != nil {
			return fmt.Errorf("entity %d: %w", id, err)
		}
	}
	networked := arche.All(c.sim.World.IDs.Networked)
	if has := len(c.sim.World.Matches(&networked)); has != seen {
		return fmt.Errorf("the client has %d networked entities, and should have %d", has, seen)
	}
	return nil
}
