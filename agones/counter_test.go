package agones

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	_ "github.com/archenet/archenet/internal/seeded"
)

// ledger is a server's rooms and the cluster's count of them.
type ledger struct {
	counter     roomCounter
	now         time.Time
	count, open int
	ended       int64
}

func newLedger() *ledger {
	return &ledger{counter: roomCounter{arrivalTimeout: 40 * time.Second}, now: time.Unix(1e9, 0)}
}

// look lets a second pass, and applies the change so many times.
func (l *ledger) look(times int) {
	l.now = l.now.Add(time.Second)
	l.count = max(0, l.count+times*l.counter.change(l.now, l.count, l.open, l.ended))
}

func TestTheCountSettlesOnTheOpenRoomsWhateverWasLostOrRepeated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLedger()
		t.Repeat(map[string]func(*rapid.T){
			"allocate": func(*rapid.T) { l.count++ },
			"open":     func(*rapid.T) { l.open++ },
			"end": func(*rapid.T) {
				if l.open > 0 {
					l.open, l.ended = l.open-1, l.ended+1
				}
			},
			"look":   func(*rapid.T) { l.look(1) },
			"lose":   func(*rapid.T) { l.look(0) },
			"repeat": func(*rapid.T) { l.look(2) },
		})
		for range 42 {
			wasEnough := l.count >= l.open
			l.look(1)
			assert.False(t, wasEnough && l.count < l.open, "an open room was given back")
		}
		assert.Equal(t, l.open, l.count)
	})
}

func TestAnAllocationThatNobodyComesToIsGivenBackOnABusyServer(t *testing.T) {
	l := newLedger()
	l.count++
	for range 25 {
		l.count++
		l.look(1)
		l.open++
		l.look(1)
	}
	assert.Equal(t, 25, l.count)
}
