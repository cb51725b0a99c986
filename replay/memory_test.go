package replay_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/replay"
)

func liveKiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1024
}

// BenchmarkMemory reports the live heap at the end of recording a match, and at the end of watching it.
func BenchmarkMemory(b *testing.B) {
	for _, length := range []time.Duration{time.Minute, time.Hour} {
		b.Run(length.String(), func(b *testing.B) {
			for b.Loop() {
				out, err := os.Create(filepath.Join(b.TempDir(), "match"))
				require.NoError(b, err)
				b.ReportMetric(heapOfRecording(b, out, length), "recording-KiB")
				b.ReportMetric(heapOfWatching(b, out), "watching-KiB")
				require.NoError(b, out.Close())
			}
		})
	}
}

func heapOfRecording(b *testing.B, out *os.File, length time.Duration) float64 {
	before := liveKiB()
	m := startMatch(b, out, true)
	m.places = nil
	m.play(length)
	after := liveKiB()
	require.NoError(b, m.recording.Close())
	return after - before
}

func heapOfWatching(b *testing.B, in *os.File) float64 {
	before := liveKiB()
	file, err := replay.Open(in)
	require.NoError(b, err)
	p, err := archenet.Watch(file, newGame(0), newWorld())
	require.NoError(b, err)
	for !p.Done() {
		require.NoError(b, p.Advance(time.Second))
	}
	defer p.Close()
	return liveKiB() - before
}
