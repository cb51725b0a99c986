package send

import (
	"math/bits"
	"slices"
)

// maxSyncRounds bounds how often a client's sight may move on before it counts as having the world.
const maxSyncRounds = 3

// initialSync follows a client until it has the world: each entity that its first snapshot had in sight, unless that has
// gone since. What comes into sight later is not waited for, since in a busy world something is always on its way. But if
// that is most of what the client sees by then, as after a teleport, a new round waits for it.
type initialSync struct {
	// owed has the entities of this round that the client has yet to acknowledge.
	owed []blockSet
	// total counts the entities of all rounds so far.
	total, rounds int
	isDone        bool
}

// blockSet is some of one block's entities.
type blockSet struct{ number, set uint64 }

// SyncProgress returns the share of its first world that the client has acknowledged. It is 1 only once that is all.
// Call it before each snapshot.
//
// Internal: games do not need this. Use archenet.Client.SyncProgress.
func (p *Peer) SyncProgress() float64 {
	s := &p.initialSync
	if s.isDone {
		return 1
	}
	if p.snapshot == 0 {
		return 0
	}
	owed := p.settleOwed()
	if owed == 0 && s.rounds < maxSyncRounds {
		owed = p.beginSyncRound()
	}
	if owed == 0 {
		*s = initialSync{isDone: true}
		return 1
	}
	return 1 - float64(owed)/float64(s.total)
}

// settleOwed drops what the client has, or no longer sees, and returns how many entities are left.
func (p *Peer) settleOwed() (owed int) {
	s := &p.initialSync
	for i := range s.owed {
		b := &s.owed[i]
		b.set &= p.lacking(p.findBlock(b.number))
		owed += bits.OnesCount64(b.set)
	}
	s.owed = slices.DeleteFunc(s.owed, func(b blockSet) bool { return b.set == 0 })
	return owed
}

// beginSyncRound owes the client all that it lacks, and returns how many entities that is. It returns zero if a later
// round is not worth the wait.
func (p *Peer) beginSyncRound() (owed int) {
	s, visible := &p.initialSync, 0
	for i := range p.blocks {
		pb := &p.blocks[i]
		lacking := p.lacking(pb)
		s.owed = append(s.owed, blockSet{pb.number, lacking})
		owed += bits.OnesCount64(lacking)
		visible += bits.OnesCount64(pb.visible)
	}
	if s.rounds > 0 && 2*owed <= visible {
		return 0
	}
	s.rounds++
	s.total += owed
	return owed
}

// lacking returns the entities of a block, which may be nil, that the client sees and has acknowledged no value of.
// It leaves out those in the private section: a client that hears of its progress has that too.
func (p *Peer) lacking(pb *peerBlock) uint64 {
	if pb == nil {
		return 0
	}
	return pb.public &^ pb.base.sent &^ pb.olderRows
}
