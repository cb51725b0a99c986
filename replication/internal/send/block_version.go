package send

import (
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/store"
)

// blockVersion is a version of a block on the server. The clients that are sent all of the block at one tick share one.
type blockVersion struct {
	store.Version
	refs int
	// neighbour is the next block's whole edition, if they were sent in one run.
	neighbour *blockVersion
	// first is an encoding of the newest whole edition against this one, if encodedAt is the snapshot being sent.
	encodedAt int64
	first     encoding
	// If first has no second baseline and no entity has come or gone, source is the block and next its newest edition.
	// following is the next block's edition of this tick, if that is so of it too, and its body comes right after.
	source          *capture.Block
	next, following *blockVersion
	pool            *store.Pool[blockVersion]
}

func (v *blockVersion) release() {
	if v == nil {
		return
	}
	v.refs--
	if v.refs == 0 {
		v.recycle()
	}
}

func (v *blockVersion) recycle() {
	v.Page.Release()
	v.pool.Put(v)
}

// sentVersion is an edition as one client was sent it. Whoever stores one holds its edition, which is nil for none.
type sentVersion struct {
	version *blockVersion
	// serial counts the versions sent of this block. It wraps, so only differences have meaning.
	serial int32
}

// newVersion returns an edition of this tick, which is held until the snapshot has been sent.
func (s *Sender) newVersion(p *store.Page, present, sent, returned uint64) *blockVersion {
	v := s.versions.Take()
	v.Version = store.Version{Tick: s.captured.Tick, Serial: 1, Page: p.Retain(), Present: present, Sent: sent, Returned: returned}
	v.refs, v.encodedAt, v.pool = 1, 0, &s.versions
	s.newVersions = append(s.newVersions, v)
	return v
}

// wholeVersion returns the edition with all of a block.
func (s *Sender) wholeVersion(b *capture.Block) *blockVersion {
	if s.wholes[b.Index] == nil {
		s.wholes[b.Index] = s.newVersion(b.Public.Page, b.Live, b.Live, 0)
	}
	return s.wholes[b.Index]
}

// VersionsInUse counts the block versions that s has not recycled, so that a test can find a leak.
func VersionsInUse(s *Sender) int { return s.versions.InUse() }
