package protocol

import (
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/internal/mark"
)

// LocalRequest asks for one more player on the connection, or says that one leaves.
type LocalRequest struct {
	// Slot is the client's number for the player, which it never uses again.
	Slot  uint32
	Leave bool
	Name  string `net:"maxlen=64"`
	Token []byte `net:"maxlen=8192"`
}

// LocalStatus says that a local player has been admitted, or with a zero Player that they are refused or gone.
type LocalStatus struct {
	Slot   uint32
	Player ecs.PlayerID
	// Presses is the number that the player's count on from.
	Presses uint32
	// Code and Reason are as in a goodbye.
	Code   uint8
	Reason string
}

// EndOfLocal returns the status of a local player whose stay has ended.
func EndOfLocal(slot uint32, err error) LocalStatus {
	end := FaultOf(err)
	return LocalStatus{Slot: slot, Code: CodeOf(end), Reason: end.Reason}
}

// Err returns why the player's stay has ended.
func (s LocalStatus) Err() error { return EndOf(s.Code, s.Reason) }

// Withdrawn keeps the number of a reliable message whose type is gone from the build that the match was handed over to.
type Withdrawn struct{}

var ownMessages = func() []*mark.Type {
	r := ecs.NewRegistry()
	ecs.MarkMessage[LocalRequest](r, mark.Options{Builtin: true})
	ecs.MarkMessage[LocalStatus](r, mark.Options{Builtin: true})
	ecs.MarkMessage[Withdrawn](r, mark.Options{Builtin: true})
	return r.Messages()
}()

// WithOwnMessages returns a game's messages, followed by the three above. As messages they are never lost or doubled by a resume.
func WithOwnMessages(game []*mark.Type) []*mark.Type { return slices.Concat(game, ownMessages) }
