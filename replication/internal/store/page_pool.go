package store

import (
	"math/bits"
	"slices"
	"unsafe"
)

const (
	// A page of size class 1 has room for this many rows and words. Each further class doubles both.
	minRows, minWords = 8, 64
	pageClasses       = 27
	// A page of class 0 has room for one row of this many words. It is for the last survivor of a block.
	loneWords = 12
	// batchWords bounds what one refill of pages takes.
	batchWords = 1 << 19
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

// classOf returns the smallest size class with room for so many rows and words.
func classOf(rows, words int) int {
	if rows <= 1 && words <= loneWords {
		return 0
	}
	return min(pageClasses-1, 1+bits.Len(uint(max(0, (rows-1)/minRows, (words-1)/minWords))))
}

// roomOf returns how many rows and words a size class has room for.
func roomOf(class int) (rows, words int) {
	if class == 0 {
		return 1, loneWords
	}
	// A size that is a power of two would put the same row of every tick in the same set of the cache.
	return minRows << (class - 1), minWords<<(class-1) + 8
}

func (pp *PagePool) poolOf(class int) *Pool[Page] {
	pages := &pp.classes[class]
	if pages.Prepare == nil {
		rows, words := roomOf(class)
		pages.Batch = max(1, batchWords/words)
		pages.Prepare = func(p *Page) {
			p.pageMemory = pageMemory{Pool: pp, class: class, ownRows: make([]Row, 0, min(rows, BlockSize)), ownWords: make([]uint64, 0, words)}
		}
	}
	return pages
}

// Replenish calls [Pool.Replenish] for each size class. With readyNext it also stocks the class above each that is in use,
// which a client needs when more of a block comes into sight.
func (pp *PagePool) Replenish(readyNext bool) {
	for class := pageClasses - 1; class >= 0; class-- {
		pages := &pp.classes[class]
		if rows, _ := roomOf(class); readyNext && rows < BlockSize {
			next := pp.poolOf(class + 1)
			next.floor = min(pages.peaks[0]/4, maxReserve)
			if pages.ranOut {
				next.grow(next.floor)
			}
		}
		pages.Replenish()
	}
}

// Take returns an empty page with room for about this many rows and words. The caller has its one reference.
func (pp *PagePool) Take(rows, words int) *Page {
	p := pp.poolOf(classOf(rows, words)).Take()
	if cap(p.ownRows) < rows {
		// Only a private section has more rows than a block.
		p.ownRows = make([]Row, 0, 2*rows)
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
	p.Converted.Release()
	p.kept.Reset()
	p.counted, p.Rows, p.Words, p.rowOwner, p.Converted = 0, nil, nil, nil, nil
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
