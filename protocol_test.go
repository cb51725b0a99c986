package archenet

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/wire"
)

// survives checks that whatever decodes is the same after another trip.
func (c control[M]) survives(t *testing.T, packet []byte) {
	if m, err := c.decode(packet); err == nil {
		again, err := c.decode(c.encode(m))
		require.NoError(t, err)
		require.Equal(t, m, again)
	}
}

func FuzzControlMessagesAndFeedback(f *testing.F) {
	var w wire.Writer
	feedback{hasEcho: true, echo: 7, hold: 1.25, settled: 3, loss: 0.1}.write(&w)
	f.Add(w.Bytes())
	f.Add(helloControl.encode(hello{Name: "ann", Token: []byte{1}, Game: []fact{{"a", "b"}}}))
	f.Add(welcomeControl.encode(welcome{Player: 1, Seed: 9, ResumeMillis: 30000, Level: level{Name: "yard"}}))
	f.Add(levelControl.encode(level{1, "yard", 600}))
	f.Add(readyControl.encode(ready{1}))
	f.Add(receiptControl.encode(receipt{300}))
	f.Fuzz(func(t *testing.T, packet []byte) {
		helloControl.survives(t, packet)
		welcomeControl.survives(t, packet)
		levelControl.survives(t, packet)
		readyControl.survives(t, packet)
		receiptControl.survives(t, packet)
		if read, err := readFeedback(wire.NewReader(packet)); err == nil {
			var w wire.Writer
			read.write(&w)
			again, err := readFeedback(wire.NewReader(w.Bytes()))
			require.NoError(t, err)
			require.Equal(t, read, again)
		}
	})
}

func TestControlMessagesHaveTheDocumentedBytes(t *testing.T) {
	require.Equal(t, "06016e42f2c2e4c800", hex.EncodeToString(levelControl.encode(level{1, "yard", 600})))
	require.Equal(t, "0701", hex.EncodeToString(readyControl.encode(ready{1})))
	require.Equal(t, "035c06", hex.EncodeToString(receiptControl.encode(receipt{300})))
}
