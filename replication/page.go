package replication

import (
	"cmp"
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
	everyRow       = ^uint64(0)
)

func blockOf(id ecs.NetID) uint64 { return uint64(id) >> blockBits }
func bitOf(id ecs.NetID) uint64   { return 1 << (id & (blockSize - 1)) }

// idOf returns the ID of the first member of a set.
func idOf(block, set uint64) ecs.NetID {
	return ecs.NetID(block<<blockBits | uint64(bits.TrailingZeros64(set)))
}

// row is one entity in a page.
type row struct {
	id       ecs.NetID
	shape    *state.Shape
	from, to int32
	// predicted is only set in the private section.
	predicted bool
}

// page is the state of a block, or of a private section, at one or more ticks. It never changes once built.
type page struct {
	// mask has a bit for each row of a block.
	mask  uint64
	rows  []row
	words []uint64
	// moving includes each row that has a rate other than zero, and trending each that has a field guessed by trend.
	moving, trending uint64
	// tailed pages have rows of varying length. Loose ones have words that are in no row.
	tailed, loose bool

	holders int
	// lender is the page whose rows these are, if they are borrowed.
	lender *page
	lease
}

// row returns the row of a bit that is in the mask.
func (p *page) row(bit uint64) *row { return &p.rows[bits.OnesCount64(p.mask&(bit-1))] }

func (p *page) wordsOf(r *row) []uint64 { return p.words[r.from:r.to] }

func (p *page) value(r *row) state.Value { return state.Value{Shape: r.shape, Words: p.wordsOf(r)} }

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

func (p *page) sortRows() {
	slices.SortFunc(p.rows, func(a, b row) int { return compareRow(a, b.id) })
}

// closeRow makes a row of the words from an offset on.
func (p *page) closeRow(id ecs.NetID, shape *state.Shape, from int) *row {
	p.rows = append(p.rows, row{id: id, shape: shape, from: int32(from), to: int32(len(p.words))})
	r := &p.rows[len(p.rows)-1]
	p.summarise(r)
	return r
}

// summarise notes a row that is new, or whose shape or rates may have changed.
func (p *page) summarise(r *row) {
	bit := bitOf(r.id)
	if p.moving &^= bit; r.shape.Moves(p.wordsOf(r)) {
		p.moving |= bit
	}
	if r.shape.HasTrend {
		p.trending |= bit
	}
	p.tailed = p.tailed || r.shape.HasTails
}

// copyRow adds a row of another page.
func (p *page) copyRow(other *page, r *row) *row {
	from := len(p.words)
	p.words = append(p.words, other.wordsOf(r)...)
	return p.closeRow(r.id, r.shape, from)
}

// borrowRows gives an empty page the rows of another, without their words. Most pages have the same rows
// as the one before, and sharing them keeps them in the cache.
func (p *page) borrowRows(other *page) {
	p.rows, p.lender = other.rows, cmp.Or(other.lender, other).hold()
	p.moving, p.trending, p.tailed = other.moving, other.trending, other.tailed
}

func (p *page) sharesRows(other *page) bool { return &p.rows[0] == &other.rows[0] }

// unshareRows lets the rows be changed.
func (p *page) unshareRows() {
	if p.lender != nil {
		p.rows = append(p.ownRows, p.rows...)
		p.lender.release()
		p.lender = nil
	}
}

// size returns how many rows and words the page has, which is a good guess at what its successor needs.
func (p *page) size() (rows, words int) {
	if p == nil {
		return 0, 0
	}
	return len(p.rows), len(p.words)
}

// version is what one snapshot told one client about a block, or about its private section.
type version struct {
	tick int64
	// serial is zero in no version. The server counts a client's private sections with it.
	serial int64
	page   *page
	// present entities exist for this client. Of those, the sent ones have a value here, and the returned ones
	// have been out of sight since the baseline.
	present, sent, returned uint64
}

// noVersion is never written to.
var noVersion version

// replace makes v a holder of next's page, in place of its own.
func (v *version) replace(next version) {
	next.page.hold()
	v.page.release()
	*v = next
}
