package replication

import (
	"math/bits"
	"unsafe"

	"github.com/archenet/archenet/internal/prefetch"
)

const (
	// The smallest class of page has room for this much, and each of the others for twice the one before.
	leastRows, leastWords = 8, 64
	pageClasses           = 26
	// slabWords bounds what one refill of pages takes.
	slabWords = 1 << 17
)

// pagePool recycles pages by size, so that a steady tick allocates nothing and one large entity does not swell every page.
type pagePool struct {
	classes [pageClasses]pool[page]
	// bytes is the size of the counted pages in use.
	bytes int
}

// lease is what a page has from its pool. A page may outgrow it, until it is released.
type lease struct {
	pool           *pagePool
	class, counted int
	ownRows        []row
	ownWords       []uint64
}

func (pp *pagePool) class(class int) *pool[page] {
	pages := &pp.classes[class]
	if pages.prepare == nil {
		pages.prepare, pages.batch = func(fresh []page) { pp.prepare(class, fresh) }, max(1, slabWords/(leastWords<<class))
	}
	return pages
}

func (pp *pagePool) prepare(class int, fresh []page) {
	rows, words := min(leastRows<<class, blockSize), leastWords<<class
	// A stride that is a power of two would put the same row of every tick in the same set of the cache.
	stride := words + 8
	rowSlab, wordSlab := make([]row, rows*len(fresh)), make([]uint64, stride*len(fresh))
	for i := range fresh {
		fresh[i].lease = lease{pool: pp, class: class, ownRows: rowSlab[i*rows:][:0:rows], ownWords: wordSlab[i*stride:][:0:words]}
	}
}

// settle can also ready the next class, which a client's block needs when more of it comes into sight.
func (pp *pagePool) settle(readyNext bool) {
	for class := pageClasses - 1; class >= 0; class-- {
		if pages := &pp.classes[class]; pages.settle() && readyNext && leastRows<<class < blockSize {
			pp.class(class + 1).reserve(pages.peak / 4)
		}
	}
}

// take returns an empty page with one holder.
func (pp *pagePool) take(rows, words int) *page {
	class := min(pageClasses-1, bits.Len(uint(max(0, (rows-1)/leastRows, (words-1)/leastWords))))
	pages := pp.class(class)
	p := pages.take()
	if n := len(pages.free); n > 0 && class > 0 {
		// Pages of one size tend to be taken in a row.
		prefetch.Slice(pages.free[n-1].ownWords[:min(words, leastWords<<class)])
	}
	if cap(p.ownRows) < rows {
		// Only a private section has more rows than a block.
		p.ownRows = make([]row, 0, leastRows<<class)
	}
	p.holders, p.rows, p.words = 1, p.ownRows, p.ownWords
	p.mask, p.moving, p.trending, p.tailed, p.loose = 0, 0, 0, false, false
	return p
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
		p.recycle()
	}
}

func (p *page) recycle() {
	p.pool.bytes -= p.counted
	p.lender.release()
	p.counted, p.rows, p.words, p.lender = 0, nil, nil, nil
	p.pool.classes[p.class].put(p)
}

func (p *page) bytes() int { return 8*cap(p.words) + int(unsafe.Sizeof(row{}))*cap(p.rows) }

// count adds a finished page to its pool's bytes.
func (p *page) count() {
	p.counted = p.bytes()
	p.pool.bytes += p.counted
}
