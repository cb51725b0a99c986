package codec

import (
	"slices"

	"github.com/archenet/archenet/ecs"
)

// MaxEvents bounds the events of one packet.
const MaxEvents = 1024

// Event is an event that the server emitted.
type Event struct {
	Tick int64
	Kind int
	// Cause is nonzero if this client may have predicted it.
	Cause  uint32
	Source ecs.NetID
	Words  []uint64
}

// Events is a list that reuses the words of the events that leave it.
type Events []Event

// Push adds a copy of e.
func (es *Events) Push(e Event) *Event {
	*es = slices.Grow(*es, 1)[:len(*es)+1]
	added := &(*es)[len(*es)-1]
	e.Words = append(added.Words[:0], e.Words...)
	*added = e
	return added
}

// Keep drops the events that keep rejects, and keeps the order of the rest.
func (es *Events) Keep(keep func(*Event) bool) {
	n := 0
	for i := range *es {
		if keep(&(*es)[i]) {
			(*es)[n], (*es)[i] = (*es)[i], (*es)[n]
			n++
		}
	}
	*es = (*es)[:n]
}
