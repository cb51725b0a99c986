package layout_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/internal/layout"
)

// benchmarkEdits times a load, which each tick has, and then a load with its way to a client's world.
func benchmarkEdits[T any](b *testing.B, name string, value T, edit func(T)) {
	l := compile[T](b, "maxlen=1048576")
	sender, receiver := newInWorld(l, layout.Exact), newInWorld(l, layout.Exact)
	sender.value = value
	b.Run(name+"/load", func(b *testing.B) {
		sender.load()
		for b.Loop() {
			edit(value)
			sender.load()
		}
	})
	b.Run(name+"/send", func(b *testing.B) {
		require.NoError(b, receiver.receive(sender.send(), 1<<30))
		for b.Loop() {
			edit(value)
			edits := sender.send()
			require.NoError(b, receiver.receive(edits, 1<<30))
			b.ReportMetric(float64(len(edits)), "bytes")
		}
	})
}

func BenchmarkEdits(b *testing.B) {
	noise := rand.NewChaCha8([32]byte{})
	random := rand.New(noise)
	grid := func() []uint8 {
		cells := make([]uint8, 1<<20)
		_, _ = noise.Read(cells)
		return cells
	}
	benchmarkEdits(b, "one cell of a million", grid(), func(cells []uint8) { cells[random.IntN(len(cells))]++ })
	benchmarkEdits(b, "1000 cells of a million", make([]uint8, 1<<20), func(cells []uint8) {
		for range 1000 {
			cells[random.IntN(len(cells))]++
		}
	})
	benchmarkEdits(b, "all of a million cells", grid(), func(cells []uint8) { _, _ = noise.Read(cells) })
	benchmarkEdits(b, "all of a million cells of 4 kinds", grid(), func(cells []uint8) {
		_, _ = noise.Read(cells)
		for i := range cells {
			cells[i] &= 3
		}
	})
	benchmarkEdits(b, "all of 10000 structs", make([]Tile, 10_000), func(tiles []Tile) {
		for i := range tiles {
			tiles[i].Height = random.Float32()
		}
	})
	benchmarkEdits(b, "one of 1000 structs with strings", make([]Chunk, 1000), func(chunks []Chunk) {
		chunks[random.IntN(len(chunks))].Name = "abcdefgh"[:random.IntN(8)]
	})
	scores := map[int32]int32{}
	for i := range int32(1000) {
		scores[i] = i
	}
	benchmarkEdits(b, "one of 1000 entries", scores, func(scores map[int32]int32) { scores[random.Int32N(1000)]++ })
	benchmarkEdits(b, "one of 20 numbers", make([]int32, 20), func(numbers []int32) { numbers[random.IntN(20)]++ })
}
