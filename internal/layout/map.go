package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/archenet/archenet/internal/rope"
)

// A map's words are those of a slice of entries, in order of key. An entry is a struct of a key and a value. Go gives no
// way into a map but reflection, so this is the one kind of field that needs it in a tick.

// mapKey orders entries. number is an integer key, with its sign bit flipped if it has one.
type mapKey struct {
	number uint64
	text   string
}

func (k mapKey) compare(other mapKey) int {
	if k.number != other.number {
		return cmp.Compare(k.number, other.number)
	}
	return strings.Compare(k.text, other.text)
}

const signBit = 1 << 63

// keyOf returns the key of a packed entry. It is valid for as long as those bytes are.
func (tf *tailField) keyOf(entry []byte) mapKey {
	if tf.hasStringKeys {
		text := entry[8*len(tf.element.fields):]
		return mapKey{text: unsafe.String(unsafe.SliceData(text[8:]), binary.LittleEndian.Uint64(text))}
	}
	f := &tf.element.fields[0]
	word := firstWord(entry[:f.Bits[Exact]/8])
	if f.Kind == Int {
		word = uint64(f.integer(word, Exact)) ^ signBit
	}
	return mapKey{number: word}
}

// formatKey returns the key of a packed entry as text.
func (tf *tailField) formatKey(entry []byte) string {
	key := tf.keyOf(entry)
	switch {
	case tf.hasStringKeys:
		return strconv.Quote(key.text)
	case tf.element.fields[0].Kind == Int:
		return strconv.FormatInt(int64(key.number^signBit), 10)
	}
	return strconv.FormatUint(key.number, 10)
}

// checkOrder refuses entries [from, to) unless the key of each is above that of the entry before it.
func (tf *tailField) checkOrder(entries *rope.Cursor, from, to int) error {
	for i := max(from, 1); i < min(to, entries.Len()); i++ {
		if tf.keyOf(entries.At(i-1)).compare(tf.keyOf(entries.At(i))) >= 0 {
			return fmt.Errorf("%s has a key that is repeated or out of order", tf.name)
		}
	}
	return nil
}

// mapEntries is a copy of a map's entries, in order of key.
type mapEntries struct {
	keys []indexedKey
	// unsorted and sorted are slices of entries.
	unsorted, sorted reflect.Value
	iterator         reflect.MapIter
}

// indexedKey is a key, with the index of its entry among the unsorted ones.
type indexedKey struct {
	mapKey
	index int
}

// gather copies the entries of a map. Give the result back with releaseEntries.
func (tf *tailField) gather(m reflect.Value) *mapEntries {
	e, _ := tf.gathered.Get().(*mapEntries)
	if e == nil {
		entries := reflect.SliceOf(tf.memory.typ)
		e = &mapEntries{unsorted: reflect.New(entries).Elem(), sorted: reflect.New(entries).Elem()}
	}
	for _, entries := range [...]reflect.Value{e.unsorted, e.sorted} {
		entries.Grow(m.Len())
		entries.SetLen(m.Len())
	}
	for e.iterator.Reset(m); e.iterator.Next(); {
		entry, indexed := e.unsorted.Index(len(e.keys)), indexedKey{index: len(e.keys)}
		key := entry.Field(0)
		key.SetIterKey(&e.iterator)
		entry.Field(1).SetIterValue(&e.iterator)
		switch {
		case key.CanInt():
			indexed.number = uint64(key.Int()) ^ signBit
		case key.CanUint():
			indexed.number = key.Uint()
		default:
			indexed.text = key.String()
		}
		e.keys = append(e.keys, indexed)
	}
	slices.SortFunc(e.keys, func(a, b indexedKey) int { return a.compare(b.mapKey) })
	for i, key := range e.keys {
		e.sorted.Index(i).Set(e.unsorted.Index(key.index))
	}
	return e
}

func (tf *tailField) releaseEntries(e *mapEntries) {
	for _, entries := range [...]reflect.Value{e.unsorted, e.sorted} {
		entries.Clear()
		entries.SetLen(0)
	}
	clear(e.keys)
	e.keys = e.keys[:0]
	e.iterator.Reset(reflect.Value{})
	tf.gathered.Put(e)
}

// loadMap appends the words of the map at p. It leaves out an entry whose key is too long, since a key that was cut could
// equal another, and the entries with the highest keys if there are over maxlen.
func (tf *tailField) loadMap(dst []uint64, p unsafe.Pointer, form Form, c *Context) []uint64 {
	e := tf.gather(reflect.NewAt(tf.typ, p).Elem())
	defer tf.releaseEntries(e)
	count := 0
	for i, key := range e.keys {
		if len(key.text) > defaultStringLength || count == tf.limit {
			continue
		}
		if count != i {
			e.sorted.Index(count).Set(e.sorted.Index(i))
		}
		count++
	}
	if count < len(e.keys) {
		c.clamped(tf.name)
	}
	return tf.loadElements(dst, e.sorted.UnsafePointer(), count, form, c)
}

// storeMap sets the map at p from the front of words. The map is never left nil, so that a system may add to it.
func (tf *tailField) storeMap(p unsafe.Pointer, words []uint64, form Form, c *Context) {
	s, m := borrowScratch(), reflect.NewAt(tf.typ, p).Elem()
	defer s.release()
	tf.open(&s.now, words, form, c.ropes())
	old := tf.gather(m)
	defer tf.releaseEntries(old)

	// Copies of the value may share the map, so it is replaced by one of our own before it is changed.
	isOwned := false
	own := func() {
		if !isOwned {
			isOwned = true
			m.Set(reflect.MakeMapWithSize(tf.typ, s.now.Len()))
			for i := range old.keys {
				m.SetMapIndex(old.sorted.Index(i).Field(0), old.sorted.Index(i).Field(1))
			}
		}
	}
	if c.hasMemo() && s.now.Len()*int(tf.memory.size) >= inPlaceBytes {
		owned := &c.memoEntry(tf, form, true).owned
		isOwned = !m.IsNil() && m.UnsafePointer() == owned.data
		own()
		owned.data = m.UnsafePointer()
	} else if m.IsNil() {
		own()
	}

	next := 0
	remove := func() {
		own()
		m.SetMapIndex(old.sorted.Index(next).Field(0), reflect.Value{})
		next++
	}
	entry := tf.memory.borrow()
	defer tf.memory.release(entry)
	value := reflect.NewAt(tf.memory.typ, entry).Elem()
	for i := range s.now.Len() {
		key := tf.keyOf(s.now.At(i))
		for next < len(old.keys) && old.keys[next].compare(key) < 0 {
			remove()
		}
		var before []byte
		value.SetZero()
		if next < len(old.keys) && old.keys[next].mapKey == key {
			value.Set(old.sorted.Index(next))
			before = tf.memory.bytes(tf.memory.element(old.sorted.UnsafePointer(), next))
			next++
		}
		tf.storeElement(entry, i, tf.wordsAt(&s.now, i, form), form, c)
		if !bytes.Equal(before, tf.memory.bytes(entry)) {
			own()
			m.SetMapIndex(value.Field(0), value.Field(1))
		}
	}
	for next < len(old.keys) {
		remove()
	}
}
