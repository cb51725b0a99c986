package action

import (
	"errors"
	"fmt"
	"math"

	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/wire"
)

var errCount = errors.New("a list of actions is too long, or its numbers are out of range")

// Write writes a list of consecutive actions, of which there are from 1 to MaxPerTick.
func (ts Types) Write(w *wire.Writer, actions []Action) {
	w.Uvarint(actions[0].Number)
	w.Gamma(uint64(len(actions) - 1))
	before := &Action{}
	for i := range actions {
		a := &actions[i]
		isAlike := a.Kind == before.Kind && a.Player == before.Player && a.NetTick == before.NetTick
		w.Bool(isAlike)
		if !isAlike {
			w.Gamma(uint64(a.Kind))
			w.Uvarint(uint64(a.Player))
			w.Varint(a.NetTick - before.NetTick)
		}
		ts[a.Kind].Layout.Write(w, a.Words, layout.Quantized)
		before = a
	}
}

// Read appends the actions that [Types.Write] wrote. If it fails, so does r.
func (ts Types) Read(r *wire.Reader, actions []Action) []Action {
	first, more := r.Uvarint(), r.Gamma()
	if more >= MaxPerTick || first == 0 || first > math.MaxInt64 {
		r.Fail(errCount)
	}
	var a Action
	for a.Number = first; r.Err() == nil && a.Number <= first+more; a.Number++ {
		if !r.Bool() {
			a.Kind, a.Player = int(min(r.Gamma(), mark.MaxTypes)), uint32(r.Uvarint())
			a.NetTick += r.Varint()
		}
		a.Words = ts.readValue(r, a.Kind)
		actions = append(actions, a)
	}
	return actions
}

func (ts Types) readValue(r *wire.Reader, kind int) []uint64 {
	if kind >= len(ts) {
		r.Fail(errors.New("an unknown action"))
		return nil
	}
	left := r.BitsLeft()
	words, err := ts[kind].Layout.Read(r, nil, layout.Quantized)
	if err == nil {
		err = ts.checkBits(kind, left-r.BitsLeft())
	}
	if err != nil {
		r.Fail(err)
	}
	return words
}

// CheckSize returns an error if an action is over MaxBytes. w is scratch.
func (ts Types) CheckSize(w *wire.Writer, a *Action) error {
	w.Reset()
	ts[a.Kind].Layout.Write(w, a.Words, layout.Quantized)
	return ts.checkBits(a.Kind, w.BitLen())
}

func (ts Types) checkBits(kind, bits int) error {
	if bits > 8*MaxBytes {
		return fmt.Errorf("this %s takes %d bytes, and an action may take %d", ts[kind].Name, (bits+7)/8, MaxBytes)
	}
	return nil
}
