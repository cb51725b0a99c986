package action

import (
	"slices"

	"github.com/archenet/archenet/internal/layout"
)

// An action may name a predicted spawn that the server has yet to give an ID. It does so by the spawn's cause.
const byCause = 1 << 62

// ReferenceByCause returns the word that names the spawn with a cause.
func ReferenceByCause(cause uint32) uint64 { return byCause | uint64(cause)<<1 }

// CauseIn returns the cause that a reference names, or zero if it names an ID or a key.
func CauseIn(reference uint64) uint32 {
	if reference&byCause == 0 {
		return 0
	}
	return uint32(reference >> 1)
}

func (ts Types) namesSpawn(a *Action) (found bool) {
	ts[a.Kind].Layout.EachRef(a.Words, layout.Quantized, func(word *uint64) { found = found || CauseIn(*word) != 0 })
	return found
}

// Translated returns an action's words with each reference that is not zero replaced. It leaves the action's own alone.
func (ts Types) Translated(a *Action, translate func(reference uint64) uint64) []uint64 {
	fields := ts[a.Kind].Layout
	if !fields.HasRefs() {
		return a.Words
	}
	words := slices.Clone(a.Words)
	fields.EachRef(words, layout.Quantized, func(word *uint64) {
		if *word != 0 {
			*word = translate(*word)
		}
	})
	return words
}
