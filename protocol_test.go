package archenet

import (
	"fmt"
	"os"
	"strings"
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
	f.Add(receiptControl.encode(receipt{300, 0}))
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

func protocolPage(t *testing.T) string {
	page, err := os.ReadFile("docs/protocol.md")
	require.NoError(t, err)
	return string(page)
}

func TestControlMessagesHaveTheDocumentedBytes(t *testing.T) {
	for _, packet := range [][]byte{levelControl.encode(level{1, "yard", 600}), readyControl.encode(ready{1}), receiptControl.encode(receipt{300, 0})} {
		require.Contains(t, protocolPage(t), fmt.Sprintf("  % x\n", packet))
	}
}

func TestTheProtocolsPageListsTheFactsOfASmallGame(t *testing.T) {
	type Input struct {
		X    float32 `net:"min=-1,max=1,step=0.125"`
		Jump bool    `net:"pulse"`
	}
	type Position struct {
		X float32 `net:"min=-512,max=512,step=0.01"`
	}
	type Say struct {
		Text string `net:"maxlen=200"`
	}
	g := NewGame[Input]()
	Reconcile[Position](g)
	Message[Say](g)
	block := "```text\n"
	for _, f := range g.describe() {
		block += fmt.Sprintf("%-38s %s\n", f.Subject, f.Value)
	}
	if !strings.Contains(protocolPage(t), block+"```") {
		t.Errorf("docs/protocol.md should have these facts:\n%s", block)
	}
}
