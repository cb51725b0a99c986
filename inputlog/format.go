package inputlog

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/drawn"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/wire"
)

// maxInputBits keeps a few ticks of changes and presses within one datagram.
const maxInputBits = 2048

// Format is how an input type travels. An input is a list of quantised words.
//
// Internal: games do not need this. Use archenet.NewGame, with the options InputTags and SendOnChange.
type Format[I any] struct {
	// OnChange sends input when it changes, instead of every tick.
	OnChange bool

	tickRate int64
	bits     int
	layout   *layout.Layout
	fields   []layout.Field
	neutral  []uint64
	// held indexes the fields that are neither a pulse nor a payload.
	held   []int
	pulses []pulse
}

// pulse indexes a field that is true for one tick per press, and the fields that travel with it.
type pulse struct {
	field   int
	payload []int
}

// NewFormat lays out I, or says why it cannot be an input.
//
// Internal: games do not need this. Use archenet.NewGame.
func NewFormat[I any](tickRate int, onChange bool, tags map[string]string) (*Format[I], error) {
	codec, err := ecs.Compile[I](tags)
	if err != nil {
		return nil, err
	}
	l := (*layout.Layout)(codec)
	if l.HasTail() {
		field, _, _ := strings.Cut(l.Describe()[len(l.Fields())], " ")
		return nil, fmt.Errorf("%s is a string, a slice, a long array or has its own codec: keep inputs to numbers, bools and entities, and send the rest as messages", field)
	}
	f := &Format[I]{OnChange: onChange, tickRate: int64(tickRate), layout: l, fields: l.Fields()}
	f.neutral = l.Append(nil, unsafe.Pointer(new(I)), layout.Quantized, nil)
	size := 0
	for i, field := range f.fields {
		size += field.Bits[layout.Quantized]
		switch {
		case field.Pulse:
			f.pulses = append(f.pulses, pulse{field: i, payload: f.payloadOf(field.Path)})
		case field.With == "":
			f.held = append(f.held, i)
		}
	}
	if size > maxInputBits {
		return nil, fmt.Errorf("the input %v takes %d bits, over the limit of %d: quantise its fields", reflect.TypeFor[I](), size, maxInputBits)
	}
	f.bits = size
	return f, nil
}

// Bits is the size of an input.
func (f *Format[I]) Bits() int { return f.bits }

func (f *Format[I]) payloadOf(pulse string) (payload []int) {
	for i, field := range f.fields {
		if field.With == pulse {
			payload = append(payload, i)
		}
	}
	return payload
}

// Describe lists what both sides must agree on.
func (f *Format[I]) Describe() [][2]string {
	lines := [][2]string{{"input sending", map[bool]string{false: "every tick", true: "on change"}[f.OnChange]}}
	for i, line := range f.layout.Describe() {
		lines = append(lines, [2]string{fmt.Sprintf("input field %d", i+1), line})
	}
	return lines
}

func (f *Format[I]) newNeutral() []uint64 { return slices.Clone(f.neutral) }

// maxPressLateness is how many ticks late a press may still be applied.
func (f *Format[I]) maxPressLateness() int64 { return f.tickRate / 2 }

// repair makes a word safe for the game's systems, and reports whether it had to.
func (f *Format[I]) repair(words []uint64, i int) bool {
	field := &f.fields[i]
	if limit := field.Max[layout.Quantized]; words[i] > limit {
		words[i] = limit
		return true
	}
	if (field.Kind == layout.Float32 || field.Kind == layout.Float64) && field.Step == 0 && field.Quaternion == 0 {
		if v := field.Float(words[i], layout.Quantized); math.IsNaN(v) || math.IsInf(v, 0) {
			words[i] = f.neutral[i]
			return true
		}
	}
	return false
}

// copyPulse copies one pulse and its payload.
func copyPulse(dst, src []uint64, p pulse) {
	dst[p.field] = src[p.field]
	for _, i := range p.payload {
		dst[i] = src[i]
	}
}

func (f *Format[I]) writeField(w *wire.Writer, words []uint64, i int) {
	if f.fields[i].Kind == layout.Ref {
		w.Uvarint(words[i])
		return
	}
	w.Bits(words[i], f.fields[i].Bits[layout.Quantized])
}

func (f *Format[I]) readField(r *wire.Reader, words []uint64, i int) (repaired bool) {
	if f.fields[i].Kind == layout.Ref {
		words[i] = r.Uvarint()
		return false
	}
	words[i] = r.Bits(f.fields[i].Bits[layout.Quantized])
	return f.repair(words, i)
}

// press is the pulses that one tick gets, with their payloads. Its other words mean nothing.
type press struct {
	number uint32
	tick   int64
	// seen is the view time of the frame that was on the screen, and drawn its other times.
	seen  float64
	drawn drawn.Times
	words []uint64
}

// pressQueue is a list of presses that reuses their words.
type pressQueue []press

func (q *pressQueue) push(words []uint64) *press {
	*q = slices.Grow(*q, 1)[:len(*q)+1]
	p := &(*q)[len(*q)-1]
	*p = press{words: append(p.words[:0], words...)}
	return p
}

// pop drops the first press. Its words stay valid until the next push.
func (q *pressQueue) pop() {
	first, last := (*q)[0], len(*q)-1
	copy(*q, (*q)[1:])
	(*q)[last] = first
	*q = (*q)[:last]
}

// inputRing holds one input for each recent tick.
type inputRing struct {
	width, depth int64
	words        []uint64
}

func newInputRing(width int, depth int64) inputRing {
	return inputRing{width: int64(width), depth: depth, words: make([]uint64, int64(width)*depth)}
}

func (r *inputRing) slot(tick int64) int64 { return (tick%r.depth + r.depth) % r.depth }

func (r *inputRing) at(tick int64) []uint64 { return r.words[r.slot(tick)*r.width:][:r.width] }
