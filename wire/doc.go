// Package wire packs values into bits, least significant first, with the last byte padded with zeros.
//
//   - To write and read bits, varints, quantised floats and quaternions, see [Writer] and [Reader].
//   - To get the codes without a stream, see [Zigzag] and [Quantize].
//   - To send a struct as its net tags describe it, see [Compile]. The tags are listed in docs/tags.md.
//   - To tag a type that you do not own, see [Tags].
//   - To give a type an encoding of its own, see [Marshaler].
//   - To plug in a handle type, such as an entity, see [Reference] and [Ignore].
//
// The format of bits, varints, quantised floats and quaternions is that of the Rust crate plaza_wire 0.7.1.
package wire
