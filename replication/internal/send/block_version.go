package send

import (
	"github.com/archenet/archenet/replication/internal/capture"
	"github.com/archenet/archenet/replication/internal/store"
)

// blockVersion is a version of a block on the server. A whole version has all of the block's entities, and is shared by the
// clients that are sent all of them at that tick.
type blockVersion struct {
	store.Version
	refs int
	// first is the first encoding made of the block's newest whole version against this one. It is valid only while
	// encodedAt equals Sender.sends.
	encodedAt int64
	first     encoding
	pool      *store.Pool[blockVersion]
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

// sentVersion is a block version that one client was sent, and may yet acknowledge. Whoever stores one owns a reference to
// version, which is nil for none.
type sentVersion struct {
	version *blockVersion
	// serial counts the versions sent of this block. It wraps, so only differences have meaning.
	serial int32
	// streamed is true if its packet had no sequence, which makes it long-kept.
	streamed bool
}

// newVersion returns a version of this tick. The sender keeps a reference to it until the snapshot has been sent.
func (s *Sender) newVersion(p *store.Page, present, sent, returned uint64) *blockVersion {
	v := s.versions.Take()
	v.Version = store.Version{Tick: s.captured.Tick, Serial: 1, Page: p.Retain(), Present: present, Sent: sent, Returned: returned}
	v.refs, v.encodedAt, v.pool = 1, 0, &s.versions
	s.newVersions = append(s.newVersions, v)
	return v
}

// wholeVersion returns this tick's version with all of a block's entities.
func (s *Sender) wholeVersion(b *capture.Block) *blockVersion {
	if s.wholes[b.Index] == nil {
		s.wholes[b.Index] = s.newVersion(b.Public.Page, b.Live, b.Live, 0)
	}
	return s.wholes[b.Index]
}

// VersionsInUse counts the block versions that s has not recycled, so that a test can find a leak.
func VersionsInUse(s *Sender) int { return s.versions.InUse() }
