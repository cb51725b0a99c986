package wire_test

import (
	"encoding/hex"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/wire"
)

func TestKnownVectorsMatchAndReadBack(t *testing.T) {
	file, err := os.ReadFile("testdata/vectors.tsv")
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(file)), "\n")
	require.Len(t, lines, 60)
	for _, line := range lines {
		columns := strings.Split(line, "\t")
		var w wire.Writer
		var checks []func(*wire.Reader)
		for call := range strings.SplitSeq(columns[0], ";") {
			checks = append(checks, perform(t, &w, call))
		}
		require.Equal(t, columns[1:], []string{hex.EncodeToString(w.Bytes()), strconv.Itoa(w.BitLen()), strconv.Itoa(w.Clamped())}, line)

		r := wire.NewReader(w.Bytes())
		for _, check := range checks {
			check(r)
		}
		require.NoError(t, r.Err())
		assert.Equal(t, -w.BitLen()&7, r.BitsLeft())
	}
}

// perform makes one call of a vector, and returns the check that reads it back.
func perform(t *testing.T, w *wire.Writer, call string) func(*wire.Reader) {
	args := strings.Fields(call)
	whole := func(i int) uint64 {
		v, err := strconv.ParseUint(args[i], 10, 64)
		require.NoError(t, err)
		return v
	}
	float := func(i int) float32 {
		v, err := strconv.ParseFloat(args[i], 32)
		require.NoError(t, err)
		return float32(v)
	}
	switch args[0] {
	case "bits":
		w.Bits(whole(1), int(whole(2)))
		return func(r *wire.Reader) { assert.Equal(t, whole(1)&(1<<whole(2)-1), r.Bits(int(whole(2))), call) }
	case "bool":
		w.Bool(args[1] == "true")
		return func(r *wire.Reader) { assert.Equal(t, args[1] == "true", r.Bool(), call) }
	case "uvarint":
		w.Uvarint(whole(1))
		return func(r *wire.Reader) { assert.Equal(t, whole(1), r.Uvarint(), call) }
	case "varint":
		v, err := strconv.ParseInt(args[1], 10, 64)
		require.NoError(t, err)
		w.Varint(v)
		return func(r *wire.Reader) { assert.Equal(t, v, r.Varint(), call) }
	case "quantized":
		v, lo, hi, n := float(1), float(2), float(3), int(whole(4))
		w.Quantized(v, lo, hi, n)
		if math.IsNaN(float64(v)) {
			v = lo
		}
		halfStep := float64(hi-lo) / float64(int(1)<<n-1) / 2
		return func(r *wire.Reader) {
			assert.InDelta(t, min(max(v, lo), hi), r.Quantized(lo, hi, n), halfStep+4e-5, call)
		}
	}
	require.Equal(t, "quaternion", args[0])
	q, n := [4]float32{float(1), float(2), float(3), float(4)}, int(whole(5))
	w.Quaternion(q, n)
	return func(r *wire.Reader) {
		got := r.Quaternion(n)
		assert.InDelta(t, 1, math.Abs(float64(q[0]*got[0]+q[1]*got[1]+q[2]*got[2]+q[3]*got[3])), 1e-4, call)
	}
}
