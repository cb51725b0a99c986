package replication

import (
	"math/bits"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/state"
)

const (
	blockBits = 6
	blockSize = 1 << blockBits
	// keptVersions is how many versions of a block, or of the private section, a client keeps as baselines.
	keptVersions = 64
	// usableVersions is how many newer versions the server may have sent and still use a baseline.
	usableVersions = keptVersions - 4
)

func blockOf(id ecs.NetID) uint64 { return uint64(id) >> blockBits }
func bitOf(id ecs.NetID) uint64   { return 1 << (id & (blockSize - 1)) }

// row is one entity in a page.
type row struct {
	id    ecs.NetID
	shape *state.Shape
	// secret is the shape of the owner-only words in [to, end), which only a rewind reads.
	secret *state.Shape
	// changed is the tick since which the words have been the same. Only the server knows it.
	changed       int64
	from, to, end int32
	// resting rows have no rate that moves them.
	resting bool
	// predicted is only set in the private section.
	predicted bool
}

// page is the state of a block, or of a private section, at one or more ticks. It never changes once built.
type page struct {
	// mask has a bit for each row of a block.
	mask  uint64
	rows  []row
	words []uint64
	// resting and trending summarise the rows.
	resting, trending bool

	pool    *pagePool
	holders int
	counted int
}

// row returns the row of a bit that is in the mask.
func (p *page) row(bit uint64) *row { return &p.rows[bits.OnesCount64(p.mask&(bit-1))] }

func (p *page) value(r *row) state.Value {
	return state.Value{Shape: r.shape, Words: p.words[r.from:r.to]}
}

// find returns the row with this ID, or nil.
func (p *page) find(id ecs.NetID) *row {
	if p == nil {
		return nil
	}
	if i, found := slices.BinarySearchFunc(p.rows, id, compareRow); found {
		return &p.rows[i]
	}
	return nil
}

func compareRow(r row, id ecs.NetID) int { return int(int64(r.id - id)) }

// closeRow makes a row of the words from an offset on.
func (p *page) closeRow(id ecs.NetID, shape *state.Shape, from int) *row {
	resting := true
	for _, i := range shape.Guessed {
		if slot := &shape.Slots[i]; slot.Guess == state.ByRate && int64(p.words[from+slot.Rate])+slot.RateLowest != 0 {
			resting = false
			break
		}
	}
	p.resting, p.trending = p.resting && resting, p.trending || shape.HasTrend
	to := int32(len(p.words))
	p.rows = append(p.rows, row{id: id, shape: shape, from: int32(from), to: to, end: to, resting: resting})
	return &p.rows[len(p.rows)-1]
}

func (p *page) hold() *page {
	if p != nil {
		p.holders++
	}
	return p
}

func (p *page) release() {
	if p == nil {
		return
	}
	if p.holders--; p.holders == 0 {
		p.pool.bytes -= p.counted
		p.pool.free = append(p.pool.free, p)
	}
}

// pagePool recycles pages, so that a steady tick allocates nothing.
type pagePool struct {
	free []*page
	// bytes is the size of the counted pages in use.
	bytes int
}

// take returns an empty page with one holder.
func (pool *pagePool) take() *page {
	n := len(pool.free)
	if n == 0 {
		return &page{pool: pool, holders: 1, resting: true}
	}
	p := pool.free[n-1]
	pool.free = pool.free[:n-1]
	*p = page{pool: pool, holders: 1, resting: true, rows: p.rows[:0], words: p.words[:0]}
	return p
}

const rowBytes = 48

func (p *page) size() int { return 8*len(p.words) + rowBytes*len(p.rows) }

// count adds a finished page to its pool's bytes.
func (p *page) count() {
	p.counted = p.size()
	p.pool.bytes += p.counted
}

// version is what one snapshot told one client about a block, or about its private section.
type version struct {
	tick int64
	// serial counts the versions sent of this block. It is zero in no version.
	serial int64
	page   *page
	// present entities exist for this client. Of those, the sent ones have a value here, and the returned ones
	// have been out of sight since the baseline.
	present, sent, returned uint64
}

// replace makes v a holder of next's page, in place of its own.
func (v *version) replace(next version) {
	next.page.hold()
	v.page.release()
	*v = next
}
