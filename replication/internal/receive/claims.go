package receive

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/wire"
)

const (
	// maxClaims bounds those that await an answer. Beyond it, no more are made.
	maxClaims = 512
	// Once this many claims in a row have not matched, only one in claimsBackedOff is made, until one does.
	patience, claimsBackedOff = 30, 8
)

// claimLog has a client's claims, oldest first, until no snapshot that could confirm them can still come.
type claimLog struct {
	claims, spare []*codec.Claim
	// unsent is how many of the newest have yet to go in an ack.
	unsent int
	// newestTick is that of the last claim. sinceMatch counts the chances to make one since one was confirmed.
	newestTick, sinceMatch int64
	scratch                []byte
}

// Claim has the next ack say what this client predicts at the tick of a coming snapshot, so that the server need not send
// it. predicted returns an entity's exact state then, in memory that this may change, or no value if the player does not own it.
//
// Internal: games do not need this.
func (c *Receiver) Claim(tick int64, predicted func(ecs.NetID) state.Value) {
	log, newest := &c.claims, c.received.Private.Newest()
	// The server may hold the hash of a tick's first claim, so a tick is never claimed twice.
	if newest.Page == nil || newest.Page.Converted != nil || newest.Tick <= c.received.restartTick || tick <= max(newest.Tick, log.newestTick) || log.unsent == codec.MaxClaimsInAck {
		return
	}
	// A snapshot that has been overtaken is still of use, for its blocks and as a baseline.
	log.forgetBefore(newest.Tick - int64(c.world.TickRate/2))
	if len(log.claims) == maxClaims || log.sinceMatch > patience && log.sinceMatch%claimsBackedOff != 0 {
		log.sinceMatch++
		return
	}
	claim, changed := log.take(tick), false
	for i := range newest.Page.Rows {
		if row := &newest.Page.Rows[i]; row.Predicted {
			now := predicted(row.ID)
			now.Pack()
			changed = claim.Add(row.ID, now, newest.Page.Value(row)) || changed
		}
	}
	if !changed {
		// What has not changed costs nothing to send.
		log.spare = append(log.spare, claim)
		return
	}
	log.claims, log.newestTick = append(log.claims, claim), tick
	log.unsent++
	log.sinceMatch++
}

func (l *claimLog) take(tick int64) *codec.Claim {
	if len(l.spare) == 0 {
		l.spare = append(l.spare, new(codec.Claim))
	}
	claim := l.spare[len(l.spare)-1]
	l.spare = l.spare[:len(l.spare)-1]
	claim.Reset(tick)
	return claim
}

func (l *claimLog) forgetBefore(tick int64) {
	old := 0
	for old < len(l.claims)-l.unsent && l.claims[old].Tick < tick {
		old++
	}
	l.spare = append(l.spare, l.claims[:old]...)
	l.claims = slices.Delete(l.claims, 0, old)
}

// noteAnswer takes the claim that a new private section has confirmed, or nil.
func (l *claimLog) noteAnswer(confirmed *codec.Claim) {
	if confirmed != nil {
		l.sinceMatch = 0
	}
}

// write ends an ack with the unsent claims. Each goes once, since a copy in a later packet would seldom come before its tick.
func (l *claimLog) write(w *wire.Writer) {
	for _, claim := range l.claims[len(l.claims)-l.unsent:] {
		w.Bool(true)
		w.Bits(uint64(claim.Tick)%(1<<codec.ClaimTickBits), codec.ClaimTickBits)
		w.Bits(claim.Hash(&l.scratch), codec.ClaimHashBits)
	}
	w.Bool(false)
	l.unsent = 0
}

// readConfirmedClaim reads a private section's flag, and returns the claim that it confirms, or nil.
func (c *Receiver) readConfirmedClaim(tick int64) *codec.Claim {
	if !c.reader.Bool() {
		return nil
	}
	at := slices.IndexFunc(c.claims.claims, func(claim *codec.Claim) bool { return claim.Tick == tick })
	if at < 0 {
		c.reader.Fail(errNoBaseline)
		return nil
	}
	return c.claims.claims[at]
}
