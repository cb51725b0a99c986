package codec

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/archenet/archenet/replication/internal/store"
	"github.com/archenet/archenet/wire"
)

func TestAJoinedGammaIsTheWriters(t *testing.T) {
	for v := range uint64(store.BlockSize + 1) {
		var want, got wire.Writer
		want.Gamma(v)
		code, length := gammaOf(v)
		got.Bits(code, int(length))
		assert.Equal(t, want.Bytes(), got.Bytes())
		assert.Equal(t, want.BitLen(), got.BitLen())
	}
}
