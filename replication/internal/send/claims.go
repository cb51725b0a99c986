package send

import (
	"github.com/archenet/archenet/replication/internal/codec"
	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

// claimHash is a client's hash of its own state at a coming tick, of which only the low bits are known.
type claimHash struct {
	tickBits uint64
	hash     uint64
	isSet    bool
}

// claimHashes has a client's hashes by the low bits of their ticks, until those ticks are sent.
type claimHashes [1 << codec.ClaimTickBits]claimHash

// readClaims reads the end of an ack.
func readClaims(r *wire.Reader, claims []claimHash) []claimHash {
	for r.Bool() {
		if len(claims) == codec.MaxClaimsInAck {
			r.Fail(errAck)
			break
		}
		claims = append(claims, claimHash{r.Bits(codec.ClaimTickBits), r.Bits(codec.ClaimHashBits), true})
	}
	return claims
}

// confirmedClaim returns the peer's claim for this snapshot if its hash is that of the server's own state, and otherwise nil.
func (s *encoder) confirmedClaim(peer *Peer, now, base *store.Version) *codec.Claim {
	claimed := &peer.claims[uint64(now.Tick)%uint64(len(peer.claims))]
	if !claimed.isSet {
		return nil
	}
	claimed.isSet = false
	s.claim.Reset(now.Tick)
	for _, e := range peer.private {
		if row, before := now.Page.Find(e.id), base.Page.Find(e.id); e.owned && e.predicted && before != nil && before.Predicted {
			s.claim.Add(e.id, now.Page.Value(row), base.Page.Value(before))
		}
	}
	if s.claim.Hash(&s.claimBytes) != claimed.hash {
		return nil
	}
	return &s.claim
}

// listChangedFields gives the meter an entry for each field that has changed, so that one that a claim made free shows as such.
func (s *Sender) listChangedFields(now, base *store.Page) {
	for i := range base.Rows {
		before := &base.Rows[i]
		row := now.Find(before.ID)
		for at := 0; row != nil && row.Shape == before.Shape && at < len(row.Shape.Slots); at++ {
			if now.WordsOf(row)[at] != base.WordsOf(before)[at] {
				s.Meter[row.Shape.Slots[at].Field.Name] += 0 // This adds the key.
			}
		}
	}
}
