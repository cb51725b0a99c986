package archenet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/archenet/archenet/internal/admission"
	"github.com/archenet/archenet/internal/mailbox"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// ServerConfig holds a server's settings. The zero value suits most games.
type ServerConfig struct {
	// Logger is told of joins, leaves and mistakes. Default: silence.
	Logger *slog.Logger

	// MaxPlayers counts spectators too, and those whose place is being kept. Default: 1,024.
	MaxPlayers int
	// MaxLocalPlayers is how many of them one connection may have, up to 8. See [Client.AddLocalPlayer]. Default: 1.
	MaxLocalPlayers int
	// Admit decides who may join. Its error's text is the reason given. It runs on a goroutine of its own,
	// so it must not touch the world. Default: everyone may.
	Admit func(ctx context.Context, applicant Applicant) error
	// SignIn is like Admit, and follows it. It also says who the applicant is. In either, an [*EndError] whose cause is
	// [ErrFull], [ErrShutdown] or [ErrMismatch] keeps that cause, and any other error becomes [ErrRefused].
	SignIn func(ctx context.Context, applicant Applicant) (Admission, error)
	// AdmitTimeout is how long a client has to say hello, and then how long Admit has to answer. Default: 20 s.
	AdmitTimeout time.Duration
	// AdmitInline runs Admit inside Update, so that a match on virtual time is repeatable.
	AdmitInline bool
	// MaxApplicants bounds the connections that have yet to be admitted. Default: 512.
	MaxApplicants int
	// ResumeWindow is how long a player's entities wait after their link times out, up to a day.
	// Negative is not at all. Default: 30 s.
	ResumeWindow time.Duration
	// KeepEntities leaves a leaver's entities in the world, with no owner. Default: they are removed.
	// [OutlivesOwner] and [LeavesWithOwner] decide it for one entity.
	KeepEntities bool
	// MixedBuilds lets in clients whose game differs from the server's in messages, in events, and in state that is only
	// replicated. Each side reads what it knows, by name, and skips the rest. Default: the games must be the same.
	MixedBuilds bool

	// Budget is the most payload that each client is sent, in bytes a second. Default: 1,000,000.
	Budget int
	// SnapshotsOnStream carries every snapshot through the reliable stream, and skips snapshots while that is behind.
	// Clients need no setting. Default: datagrams, so that a lost snapshot holds up no later one.
	SnapshotsOnStream bool
	// MaxRewind caps lag compensation. Default: 500 ms.
	MaxRewind time.Duration
	// MaxMessageRate is how many reliable messages a player may send each second, with ten seconds' worth at once.
	// One who goes over it is dropped. Default: 1,000.
	MaxMessageRate int
	// MaxMailBytes bounds the messages that wait for one player. One who goes over it is dropped. Default: 32 MiB.
	MaxMailBytes int

	// Level is the name that clients are told to load first.
	Level string
	// Seed is behind [Commands]' random numbers. Default: a random one.
	Seed uint64
	// FirstTick is the number that ticks count on from.
	FirstTick int64
	// Restore carries a saved match on, with its players, who come back by themselves. Load starts a new match in a saved world,
	// where entities wait for their owners' accounts. Either replaces the world's networked entities, and Level, Seed and FirstTick.
	Restore, Load *Save

	// The rest is for [Listen]'s socket. See [transport.KCPConfig].
	Identity   *transport.Identity
	TLS        *tls.Config
	PublicHost string
	Limits     transport.Limits
}

const maxLevelName = 1024

func (c ServerConfig) withDefaults() (ServerConfig, error) {
	if err := firstNegative("ServerConfig", map[string]int64{
		"MaxPlayers": int64(c.MaxPlayers), "AdmitTimeout": int64(c.AdmitTimeout), "MaxApplicants": int64(c.MaxApplicants),
		"Budget": int64(c.Budget), "MaxRewind": int64(c.MaxRewind), "MaxMailBytes": int64(c.MaxMailBytes), "FirstTick": c.FirstTick,
		"MaxMessageRate": int64(c.MaxMessageRate), "MaxLocalPlayers": int64(c.MaxLocalPlayers),
	}); err != nil {
		return c, err
	}
	if c.Restore != nil && c.Load != nil {
		return c, errors.New("archenet: ServerConfig has both Restore and Load: give Restore to carry a match on, or Load for a new one")
	}
	if c.FirstTick >= protocol.MaxTick/2 {
		return c, fmt.Errorf("archenet: ServerConfig.FirstTick is %d: keep it under 2^45", c.FirstTick)
	}
	if c.MaxLocalPlayers > protocol.MaxLocalPlayers {
		return c, fmt.Errorf("archenet: ServerConfig.MaxLocalPlayers is %d: keep it to %d", c.MaxLocalPlayers, protocol.MaxLocalPlayers)
	}
	c.MaxPlayers = cmp.Or(c.MaxPlayers, admission.DefaultMaxPlayers)
	c.MaxLocalPlayers = cmp.Or(c.MaxLocalPlayers, 1)
	c.AdmitTimeout = cmp.Or(c.AdmitTimeout, admission.DefaultTimeout)
	c.MaxApplicants = cmp.Or(c.MaxApplicants, admission.DefaultMaxApplicants)
	c.ResumeWindow = max(0, min(24*time.Hour, cmp.Or(c.ResumeWindow, protocol.DefaultResumeWindow)))
	c.Budget = cmp.Or(c.Budget, 1_000_000)
	c.MaxRewind = cmp.Or(c.MaxRewind, 500*time.Millisecond)
	c.MaxMailBytes = cmp.Or(c.MaxMailBytes, mailbox.DefaultMaxBytes)
	c.MaxMessageRate = cmp.Or(c.MaxMessageRate, 1000)
	c.Seed = cmp.Or(c.Seed, rand.Uint64())
	return c, checkLevelName(c.Level)
}

// maxMessageBytes is the largest message that a client takes, if it has the same Limits.
func (c ServerConfig) maxMessageBytes() int { return cmp.Or(max(0, c.Limits.MaxMessage), 16<<20) }

func checkLevelName(name string) error {
	if len(name) > maxLevelName {
		return fmt.Errorf("archenet: the level's name has %d bytes: keep it to %d, and send more as a message", len(name), maxLevelName)
	}
	return nil
}

func firstNegative(config string, fields map[string]int64) error {
	worst := ""
	for name, value := range fields {
		if value < 0 && (worst == "" || name < worst) {
			worst = name
		}
	}
	if worst != "" {
		return fmt.Errorf("archenet: %s.%s is negative: leave it zero for the default", config, worst)
	}
	return nil
}

// Applicant is somebody who asks to join.
type Applicant struct {
	// Name has at most 64 bytes, and no control characters.
	Name string
	// Token is the client's proof of who they are. It has at most 8 KiB.
	Token     []byte
	Spectator bool
	// Address is where they connect from.
	Address string
	// LocalTo is the player whose connection they would share, or zero for a connection's first player.
	LocalTo PlayerID
	// Room is their [ClientConfig.Room].
	Room string
}
