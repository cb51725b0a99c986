// Package layout turns a Go value into a list of uint64 words, and back. Snapshots, history, deltas and recordings all
// work on those words, so none of them needs reflection or knows the game's types. Equal values give equal words.
//
// A [Layout] is compiled once from a type and its net tags. It splits a value into two runs of words:
//   - The fixed words come first. There is one for each bool, number and reference, and a [Field] describes it.
//     Nested structs and short arrays are flattened into them.
//   - The tail follows. It holds whatever varies in size or is long: strings, slices, long arrays, maps, and types with their
//     own codec. Each of those starts with its length. In a world's state, a large collection is a rope that the tail only names.
//
// A leaf is one fixed word or one member of the tail. A reference is an entity handle, which a [Context] translates,
// since handles differ between worlds. Words come in two forms: [Exact] loses nothing, and [Quantized] is rounded and
// clamped as the tags say.
//
// To load is to read words out of a value, and to store is to set a value from words. By task:
//   - Build a layout: [Compile]. [Layout.Describe] lists the result.
//   - Turn a value into words: [Layout.Append], or [Layout.Load] and [Layout.AppendTail] for the two runs apart.
//     A [Watch] keeps the words of many values up to date.
//   - Turn words into a value: [Layout.StoreAll], or [Layout.Store] and [Layout.StoreTail]. [Layout.StoreEach] sets many.
//   - Encode words as bits, and decode them: [Layout.Write] and [Layout.Read] for a message, and [Layout.WriteEdits] and an
//     [EditReader] for the tail of a world's state.
//   - Keep the ropes that words name: [Layout.Keep].
//   - Compare and interpolate: [Layout.Agree], [Layout.Differences], [Layout.ChangedRanges] and [Layout.Mix].
//
// Only Read, ReadTail and an EditReader validate. Every other method trusts that its words came from this layout in the same form,
// and that its pointer points to a value of the layout's type.
//
// Recordings hold these words, their edits and the lines of Describe. A change to any needs a new version of recordings,
// and a reader for the old one.
package layout
