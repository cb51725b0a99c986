package send

import (
	"cmp"
	"slices"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/ecs"
)

// LocalPlayer is one more player on a peer's connection. The peer is sent all that any of its players sees, owns or predicts.
type LocalPlayer struct {
	ID ecs.PlayerID
	// Focus is as [Peer.Focus].
	Focus arche.Entity
}

// has reports whether a player is one of the peer's.
func (p *Peer) has(player ecs.PlayerID) bool {
	return player == p.player || slices.ContainsFunc(p.Locals, func(local LocalPlayer) bool { return local.ID == player })
}

// playerAt returns the peer's first player at index zero, and then the others.
func (p *Peer) playerAt(i int) LocalPlayer {
	if i == 0 {
		return LocalPlayer{p.player, p.Focus}
	}
	return p.Locals[i-1]
}

// indexLocals lets peerOf find the players who share a connection.
func (s *Sender) indexLocals() {
	clear(s.byLocal)
	for _, peer := range s.peers {
		for _, local := range peer.Locals {
			s.byLocal[local.ID] = peer
		}
	}
}

// peerOf returns the peer of any player, or nil.
func (s *Sender) peerOf(player ecs.PlayerID) *Peer {
	if peer := s.byPlayer[player]; peer != nil {
		return peer
	}
	return s.byLocal[player]
}

// unite adds what one more player sees to a sight. Both are in order of block.
func unite(sight, other []sighting) []sighting {
	sight = append(sight, other...)
	slices.SortFunc(sight, func(a, b sighting) int { return cmp.Compare(a.block.number, b.block.number) })
	for i := len(sight) - 1; i > 0; i-- {
		if sight[i-1].block == sight[i].block {
			sight[i-1].visible |= sight[i].visible
		}
	}
	return slices.CompactFunc(sight, func(a, b sighting) bool { return a.block == b.block })
}
