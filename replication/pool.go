package replication

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/archenet/archenet/internal/prefetch"
)

// pool recycles values. It grows by half at a time, so that a record demand seldom allocates.
type pool[T any] struct {
	free []*T
	made int
}

// refill makes at most limit more values, and returns them.
func (p *pool[T]) refill(limit int) []T {
	fresh := make([]T, max(1, min(limit, 8+p.made/2)))
	p.made += len(fresh)
	p.free = slices.Grow(p.free, p.made)
	for i := range slices.Backward(fresh) {
		p.free = append(p.free, &fresh[i])
	}
	return fresh
}

// take returns a value as it was put back, or a zero one.
func (p *pool[T]) take() *T {
	if len(p.free) == 0 {
		p.refill(1 << 14)
	}
	value := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return value
}

func (p *pool[T]) put(value *T) { p.free = append(p.free, value) }

const (
	// The smallest class of page has room for this much, and each of the others for twice the one before.
	leastRows, leastWords = 8, 64
	pageClasses           = 26
	// slabWords bounds what one refill of pages takes.
	slabWords = 1 << 19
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

// take returns an empty page with one holder.
func (pool *pagePool) take(rows, words int) *page {
	class := min(pageClasses-1, bits.Len(uint(max(0, (rows-1)/leastRows, (words-1)/leastWords))))
	pages := &pool.classes[class]
	if len(pages.free) == 0 {
		rows = max(min(leastRows<<class, blockSize), rows)
		words := leastWords << class
		fresh := pages.refill(slabWords / words)
		// A stride that is a power of two would put the same row of every tick in the same set of the cache.
		stride := words + 8
		rowSlab, wordSlab := make([]row, rows*len(fresh)), make([]uint64, stride*len(fresh))
		for i := range fresh {
			fresh[i].lease = lease{pool: pool, class: class, ownRows: rowSlab[i*rows:][:0:rows], ownWords: wordSlab[i*stride:][:0:words]}
		}
	}
	p := pages.take()
	if n := len(pages.free); n > 0 && pages.made > cachedPages {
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
