package drawn

import (
	"math"

	"github.com/archenet/archenet/wire"
)

// Times says which ticks a frame's views were made from. A press carries those of the last frame drawn, so that the server
// can make the same views from its own captures. They are a client's claim, which the server must check.
// The zero value says nothing, as in a recording of version 1.
type Times struct {
	// From and To are the two snapshots that watched entities were interpolated between, or extrapolated from.
	From, To int64
	// Base is the snapshot that the prediction started from.
	Base int64
	// Present is the tick, with its fraction, at which predicted entities were drawn.
	// PresentAtBase is what Present was when Base arrived, which is when smoothing began to hide its correction.
	Present, PresentAtBase float64
}

const (
	// tickParts is how finely a tick is divided when it is written.
	tickParts = 32
	// maxParts bounds a written time, so that a float64 holds it exactly.
	maxParts = 1 << 30
)

// Write writes the times as distances back from tick. Present and PresentAtBase are rounded.
func (t Times) Write(w *wire.Writer, tick int64) {
	w.Bool(t != Times{})
	if t == (Times{}) {
		return
	}
	w.Varint(tick - t.From)
	w.Varint(t.To - t.From)
	w.Varint(tick - t.Base)
	for _, at := range [...]float64{t.Present, t.PresentAtBase} {
		w.Varint(int64(max(-maxParts, min(maxParts, math.Ceil((float64(tick)-at)*tickParts)))))
	}
}

// ReadTimes reads what [Times.Write] wrote with the same tick.
func ReadTimes(r *wire.Reader, tick int64) (t Times) {
	if !r.Bool() {
		return t
	}
	fractionalTick := func() float64 {
		return float64(tick) - float64(max(-maxParts, min(maxParts, r.Varint())))/tickParts
	}
	t.From = tick - r.Varint()
	t.To = t.From + r.Varint()
	t.Base = tick - r.Varint()
	t.Present = fractionalTick()
	t.PresentAtBase = fractionalTick()
	return t
}
