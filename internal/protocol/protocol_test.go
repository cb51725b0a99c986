package protocol

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet/wire"
)

// survives checks that whatever decodes is the same after another trip.
func (c Codec[M]) survives(t *testing.T, packet []byte) {
	if m, err := c.Decode(packet); err == nil {
		again, err := c.Decode(c.Encode(m))
		require.NoError(t, err)
		require.Equal(t, m, again)
	}
}

func FuzzControlMessagesAndFeedback(f *testing.F) {
	var w wire.Writer
	Feedback{HasEcho: true, Echo: 7, Wait: 1.25, SettledPress: 3, Loss: 0.1, Lagging: true, Syncing: true, SyncProgress: 0.5}.Write(&w, 60)
	f.Add(w.Bytes())
	f.Add(HelloCodec.Encode(Hello{Name: "ann", Token: []byte{1}, Schema: []SchemaEntry{{"a", "b"}}}))
	f.Add(WelcomeCodec.Encode(Welcome{Player: 1, Seed: 9, ResumeMillis: 30000, Level: Level{Name: "yard"}}))
	f.Add(LevelCodec.Encode(Level{1, "yard", 600}))
	f.Add(ReadyCodec.Encode(Ready{Epoch: 1}))
	f.Add(ReceiptCodec.Encode(Receipt{300, 0}))
	f.Fuzz(func(t *testing.T, packet []byte) {
		HelloCodec.survives(t, packet)
		WelcomeCodec.survives(t, packet)
		LevelCodec.survives(t, packet)
		ReadyCodec.survives(t, packet)
		ReceiptCodec.survives(t, packet)
		if read, err := ReadFeedback(packet, 60); err == nil {
			var w wire.Writer
			read.Write(&w, 60)
			again, err := ReadFeedback(w.Bytes(), 60)
			require.NoError(t, err)
			require.Equal(t, read, again)
		}
	})
}

func protocolPage(t *testing.T) string {
	page, err := os.ReadFile("../../docs/protocol.md")
	require.NoError(t, err)
	return string(page)
}

func TestControlMessagesHaveTheDocumentedBytes(t *testing.T) {
	for _, packet := range [][]byte{LevelCodec.Encode(Level{1, "yard", 600}), ReadyCodec.Encode(Ready{Epoch: 1}), ReceiptCodec.Encode(Receipt{300, 0})} {
		require.Contains(t, protocolPage(t), fmt.Sprintf("  % x\n", packet))
	}
}

func TestPlainTextKeepsWhatScriptsAndEmojiAreWrittenWith(t *testing.T) {
	const persian, scotland, newEmoji = "می\u200cروم", "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f", "\U0001fae9"
	require.Equal(t, persian+scotland+newEmoji+"\ufffd\ufffd", PlainText(persian+scotland+newEmoji+"\u202e\x1b"))
}
