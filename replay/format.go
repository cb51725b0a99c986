package replay

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// Version is the format that is written. Every earlier one can be read.
const Version = 1

// MaxBlockBytes bounds a block's content, and so the world that can be recorded.
const MaxBlockBytes = 256 << 20

// Why a recording cannot be read. Match them with errors.Is.
var (
	ErrEmpty        = errors.New("the file is empty")
	ErrNotRecording = errors.New("the file is not an archenet recording")
	ErrNewer        = errors.New("the recording is of a newer version")
	ErrDamaged      = errors.New("the recording is damaged")
	// ErrNoTicks means that it ends before its first whole block.
	ErrNoTicks = errors.New("the recording was cut before its first whole block")
	// ErrOtherGame means that the game is not the one that was recorded or, for watching, not a later build of it.
	ErrOtherGame = errors.New("the recording is of another game")
)

// The line ends and the high bit catch a transfer that treats the file as text.
const magic = "\x89archenet\r\n\x1a"

const (
	preambleBytes = len(magic) + 2 + checksumBytes
	headerBytes   = 1 + 8 + 3*4 + checksumBytes
	checksumBytes = 4
)

type blockKind uint8

const (
	settingsBlock blockKind = iota + 1
	gameBlock
	keyBlock
	deltaBlock
	endBlock
)

// header comes before each block. It has a checksum of its own, so that a damaged length is never taken for a cut.
type header struct {
	kind              blockKind
	after             int64 // the tick before the block's first
	ticks             uint32
	content, deflated uint32 // the content's size in bytes, before and after compression
}

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// appendChecksum appends the checksum of b from an offset on.
func appendChecksum(b []byte, from int) []byte {
	return order.AppendUint32(b, crc32.Checksum(b[from:], castagnoli))
}

// checksumMatches reports whether b ends with the checksum of the rest.
func checksumMatches(b []byte) bool {
	end := len(b) - checksumBytes
	return crc32.Checksum(b[:end], castagnoli) == order.Uint32(b[end:])
}

func (h header) append(b []byte) []byte {
	from := len(b)
	b = order.AppendUint64(append(b, byte(h.kind)), uint64(h.after))
	for _, n := range [...]uint32{h.ticks, h.content, h.deflated} {
		b = order.AppendUint32(b, n)
	}
	return appendChecksum(b, from)
}

func parseHeader(b []byte) header {
	return header{blockKind(b[0]), int64(order.Uint64(b[1:])), order.Uint32(b[9:]), order.Uint32(b[13:]), order.Uint32(b[17:])}
}
