package store

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/archenet/archenet/internal/prefetch"
)

const (
	// A page of the smallest size class has room for this many rows and words. Each further class doubles both.
	minRows, minWords = 8, 64
	pageClasses       = 26
	// slabWords bounds what one refill of pages takes.
	slabWords = 1 << 17
)

// PagePool recycles pages by size, so that a steady tick allocates nothing and one large entity does not swell every page.
type PagePool struct {
	classes [pageClasses]Pool[Page]
	// Bytes is the total size of the pages in use on which [Page.CountBytes] was called.
	Bytes int
}

// pageMemory is the memory that a page's pool gave it. A page that outgrows it allocates more, which is dropped when the
// page is recycled.
type pageMemory struct {
	Pool           *PagePool
	class, counted int
	ownRows        []Row
	ownWords       []uint64
}

func (pp *PagePool) poolOf(class int) *Pool[Page] {
	pages := &pp.classes[class]
	if pages.Prepare == nil {
		pages.Prepare, pages.Batch = func(fresh []Page) { pp.prepare(class, fresh) }, max(1, slabWords/(minWords<<class))
	}
	return pages
}

func (pp *PagePool) prepare(class int, fresh []Page) {
	rows, words := min(minRows<<class, BlockSize), minWords<<class
	// A stride that is a power of two would put the same row of every tick in the same set of the cache.
	stride := words + 8
	rowSlab, wordSlab := make([]Row, rows*len(fresh)), make([]uint64, stride*len(fresh))
	for i := range fresh {
		fresh[i].pageMemory = pageMemory{Pool: pp, class: class, ownRows: rowSlab[i*rows:][:0:rows], ownWords: wordSlab[i*stride:][:0:words]}
	}
}

// Replenish gives a reserve to each size class that has run out. With readyNext it also stocks the next larger class, which
// a client needs when more of a block comes into sight.
func (pp *PagePool) Replenish(readyNext bool) {
	for class := pageClasses - 1; class >= 0; class-- {
		if pages := &pp.classes[class]; pages.Replenish() && readyNext && minRows<<class < BlockSize {
			pp.poolOf(class + 1).Reserve(pages.peak / 4)
		}
	}
}

// Take returns an empty page with room for about this many rows and words. The caller has its one reference.
func (pp *PagePool) Take(rows, words int) *Page {
	class := min(pageClasses-1, bits.Len(uint(max(0, (rows-1)/minRows, (words-1)/minWords))))
	pages := pp.poolOf(class)
	p := pages.Take()
	if n := len(pages.free); n > 0 && class > 0 {
		// Pages of one size tend to be taken in a row.
		prefetch.Slice(pages.free[n-1].ownWords[:min(words, minWords<<class)])
	}
	if cap(p.ownRows) < rows {
		// Only a private section has more rows than a block.
		p.ownRows = make([]Row, 0, minRows<<class)
	}
	p.refs, p.Rows, p.Words = 1, p.ownRows, p.ownWords
	p.Mask, p.Trending, p.HasTails, p.HasGaps = 0, 0, false, false
	return p
}

// InUse returns how many pages have a reference.
func (pp *PagePool) InUse() (n int) {
	for class := range pp.classes {
		n += pp.classes[class].InUse()
	}
	return n
}

// Retain adds a reference to p, which may be nil, and returns p.
func (p *Page) Retain() *Page {
	if p != nil {
		p.refs++
	}
	return p
}

// Release drops a reference to p, which may be nil. The last one returns the page to its pool.
func (p *Page) Release() {
	if p == nil {
		return
	}
	p.refs--
	if p.refs == 0 {
		p.recycle()
	}
}

func (p *Page) recycle() {
	p.Pool.Bytes -= p.counted
	p.rowOwner.Release()
	p.kept.Reset()
	p.counted, p.Rows, p.Words, p.rowOwner = 0, nil, nil, nil
	p.Pool.classes[p.class].Put(p)
}

// Bytes returns the size of the page's words and rows, and of its large collections as if it shared them with no other.
func (p *Page) Bytes() int {
	return 8*cap(p.Words) + int(unsafe.Sizeof(Row{}))*cap(p.Rows) + p.kept.Bytes()
}

// CountBytes adds a finished page to its pool's bytes.
func (p *Page) CountBytes() {
	if replaced := len(p.kept); replaced > 0 && p.HasGaps {
		// Some were named only by the words that are now gaps.
		for i := range p.Rows {
			p.Value(&p.Rows[i]).KeepIn(&p.kept)
		}
		p.kept = slices.Delete(p.kept, 0, replaced)
	}
	p.counted = p.Bytes()
	p.Pool.Bytes += p.counted
}
