package state

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/archenet/archenet/internal/layout"
)

const (
	// MaxShapes bounds the different sets of components that a server's entities have at one time.
	MaxShapes = 8192
	// recountShapes is how many new shapes come between two counts of those in use, since a count visits every entity.
	recountShapes = 256

	// arche never frees the table that it makes for a set of components, so the sets that a peer has ever named need
	// a bound too. maxTableBytes is for those beyond the first MaxShapes.
	maxTableBytes = 1 << 30
	maxSlots      = 4 << 20
	// A table takes about tableBytes, and starts with room for tableRows entities.
	tableBytes, tableRows = 4 << 10, 128
)

var (
	errTwoRelations = errors.New("an entity has two relations")
	errSlots        = fmt.Errorf("the sets of components have over %d fields in all", maxSlots)
	errShapesInUse  = fmt.Errorf("more than %d different sets of components are in use at once", MaxShapes)
	errTableBytes   = fmt.Errorf("the sets of components seen so far take over %d MiB, which arche never frees", maxTableBytes>>20)
)

// shapeLimits bounds the shapes that a peer can make a world keep.
type shapeLimits struct {
	// countAt is the number of known shapes at which those in use are next counted.
	countAt    int
	tableBytes int
	// slots counts those of the shapes of an empty world, whose types come from a file too.
	slots int
}

// SentShape is [World.CheckedShape] for a set of indexes into [World.Sent].
func (w *World) SentShape(sent Set, form layout.Form) (*Shape, error) {
	var set Set
	for i, word := range sent {
		for ; word != 0; word &= word - 1 {
			set.Add(w.Sent[64*i+bits.TrailingZeros64(word)].Index)
		}
	}
	return w.CheckedShape(set, form)
}

// CheckedShape returns the shape of a set that came from a peer or a file.
func (w *World) CheckedShape(set Set, form layout.Form) (*Shape, error) {
	if shape := w.shapes[shapeKey{set, form}]; shape != nil {
		return shape, nil
	}
	relations, rowBytes, slots := 0, 0, 1
	for _, c := range w.Components {
		if !set.Has(c.Index) {
			continue
		}
		rowBytes, slots = rowBytes+int(c.Type.Type.Size()), slots+len(c.Fields)
		if c.Relation {
			relations++
		}
	}
	if relations > 1 {
		return nil, errTwoRelations
	}
	w.shapeLimits.slots += slots
	if w.World == nil && w.shapeLimits.slots > maxSlots {
		return nil, errSlots
	}
	if len(w.shapes) >= MaxShapes {
		if err := w.makeRoomForShape(rowBytes); err != nil {
			return nil, err
		}
	}
	return w.shape(set, form), nil
}

func (w *World) makeRoomForShape(rowBytes int) error {
	l := &w.shapeLimits
	if w.ShapesInUse != nil && len(w.shapes) >= l.countAt {
		inUse := map[*Shape]bool{}
		for shape := range w.ShapesInUse {
			inUse[shape] = true
		}
		if len(inUse) >= MaxShapes {
			return errShapesInUse
		}
		l.countAt = len(w.shapes) + recountShapes
	}
	l.tableBytes += tableBytes + tableRows*rowBytes
	if l.tableBytes > maxTableBytes {
		return errTableBytes
	}
	return nil
}
