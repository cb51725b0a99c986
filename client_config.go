package archenet

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"time"

	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// ClientConfig holds a client's settings. The zero value suits most games.
type ClientConfig struct {
	// Logger is told of reconnections and mistakes. Default: silence.
	Logger *slog.Logger

	// Name is cut to 64 bytes. It and Token, of at most 8 KiB, go to the server's admission hook.
	Name  string
	Token []byte
	// Spectator asks only to watch.
	Spectator bool
	// Room names the match, at a server that has several. It has at most 64 bytes.
	Room string
	// ResumeToken is an earlier client's [Client.ResumeToken], whose place this one then takes. If that place is gone, it joins as a
	// new player.
	ResumeToken string
	// NoResume ends the client when its link times out. Default: it reconnects and plays on.
	NoResume bool

	// HistoryDepth is how many ticks of predictions are kept to compare.
	// Default: one second's worth, at least 32, and more if the round trip needs it.
	HistoryDepth int
	// InputDelay holds input back by this many ticks, and shortens each rollback by as many. At most half a second's worth.
	InputDelay int
	// MaxInputDelay has the delay follow the link, from InputDelay up to this many ticks, by at most one tick a second. Rollback
	// covers the rest of the round trip. At most half a second's worth. Default: the delay is fixed.
	MaxInputDelay int
	// MaxTicksPerFrame caps the new ticks that one Update simulates, so that a slow machine never spirals.
	// Default: a quarter of a second's worth, at least 8.
	MaxTicksPerFrame int
	// MaxExtrapolation is how far views run past the newest snapshot before they hold. Negative is not at all. Default: 100 ms.
	MaxExtrapolation time.Duration
	// MaxGuess is how long after a snapshot another player's last input is assumed to hold. Default: 500 ms.
	// For [Rewind] to give a predicted target as it was drawn, it must be at least [ServerConfig.MaxRewind].
	MaxGuess time.Duration

	// MaxStateBytes bounds the memory that the server's snapshots may take. Default: 512 MiB.
	MaxStateBytes int
	// MaxMailBytes bounds the messages that wait, each way. Default: 32 MiB.
	MaxMailBytes int

	// The rest is for [Dial]'s socket. See [transport.KCPConfig].
	Insecure bool
	TLS      *tls.Config
	Shaper   *transport.Shaper
	Limits   transport.Limits
}

const maxTokenBytes = 8192

func (c ClientConfig) withDefaults(tickRate int) (ClientConfig, error) {
	if err := firstNegative("ClientConfig", map[string]int64{
		"HistoryDepth": int64(c.HistoryDepth), "InputDelay": int64(c.InputDelay), "MaxTicksPerFrame": int64(c.MaxTicksPerFrame),
		"MaxInputDelay": int64(c.MaxInputDelay), "MaxGuess": int64(c.MaxGuess), "MaxStateBytes": int64(c.MaxStateBytes), "MaxMailBytes": int64(c.MaxMailBytes),
	}); err != nil {
		return c, err
	}
	if len(c.Token) > maxTokenBytes {
		return c, fmt.Errorf("archenet: ClientConfig.Token has %d bytes: keep it to %d", len(c.Token), maxTokenBytes)
	}
	if len(c.Room) > protocol.MaxRoomBytes {
		return c, fmt.Errorf("archenet: ClientConfig.Room has %d bytes: keep it to %d", len(c.Room), protocol.MaxRoomBytes)
	}
	if c.InputDelay > tickRate/2 {
		return c, fmt.Errorf("archenet: ClientConfig.InputDelay is %d ticks: keep it to %d, half a second", c.InputDelay, tickRate/2)
	}
	c.MaxInputDelay = cmp.Or(c.MaxInputDelay, c.InputDelay)
	if c.MaxInputDelay < c.InputDelay || c.MaxInputDelay > tickRate/2 {
		return c, fmt.Errorf("archenet: ClientConfig.MaxInputDelay is %d ticks: keep it from InputDelay, %d, to half a second, %d", c.MaxInputDelay, c.InputDelay, tickRate/2)
	}
	c.MaxTicksPerFrame = cmp.Or(c.MaxTicksPerFrame, max(8, tickRate/4))
	c.MaxExtrapolation = max(0, cmp.Or(c.MaxExtrapolation, 100*time.Millisecond))
	c.MaxGuess = cmp.Or(c.MaxGuess, 500*time.Millisecond)
	c.MaxStateBytes = cmp.Or(c.MaxStateBytes, 512<<20)
	c.MaxMailBytes = cmp.Or(c.MaxMailBytes, mailbox.DefaultMaxBytes)
	return c, nil
}

// maxMessageBytes is the largest message that a server takes, if it has the same Limits.
func (c ClientConfig) maxMessageBytes() int { return cmp.Or(max(0, c.Limits.MaxMessage), 1<<20) }

// historyDepth is how many ticks of predictions are kept at the start.
func (c ClientConfig) historyDepth(tickRate int) int {
	return cmp.Or(c.HistoryDepth, max(32, tickRate))
}

// inputDepth is how many ticks of input are logged for a rollback at the start.
func (c ClientConfig) inputDepth(tickRate int) int {
	return max(2*c.historyDepth(tickRate), 2*tickRate)
}

// State is where a client is in its life.
type State uint8

const (
	// Connecting clients have yet to be admitted.
	Connecting State = iota
	// Loading clients wait for their level, or for their first snapshot of it.
	Loading
	// Playing clients predict and draw. A large world may still be on its way: see [Client.OnSynced].
	Playing
	// Reconnecting clients have heard nothing for a few seconds, or wait for a hand-over, and are trying a new connection.
	Reconnecting
	// Closed clients are done. [Client.Err] says why.
	Closed
)

func (s State) String() string {
	return [...]string{"connecting", "loading", "playing", "reconnecting", "closed"}[s]
}

// maxReceivedBytes is the largest message that the client puts together from parts. A dialer may have higher limits of its
// own, so without Limits it is all that may wait.
func (c ClientConfig) maxReceivedBytes() int {
	return cmp.Or(max(0, c.Limits.MaxMessage), max(16<<20, c.MaxMailBytes))
}
