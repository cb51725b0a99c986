package rooms

import (
	"errors"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/protocol"
)

// ending is why a room ends.
type ending struct {
	// label is its key in [Stats.Ends].
	label string
	// goodbye is what its players are told. It never has the text of a panic, which may hold the game's secrets.
	goodbye *archenet.EndError
	// err is what the game is told. It is nil for an ordinary end.
	err error
}

var endLabels = []string{"empty", "closed", "shutdown", "handed_over", "failed", "panicked", "hung"}

var (
	endedEmpty = &ending{label: "empty", goodbye: protocol.Ended(archenet.ErrShutdown, "the room was empty")}
	shutDown   = &ending{label: "shutdown", goodbye: protocol.Ended(archenet.ErrShutdown, "")}
	handedOver = &ending{"handed_over", protocol.Ended(protocol.ErrHandingOver, ""), ErrHandedOver}
	hung       = &ending{"hung", protocol.Ended(archenet.ErrShutdown, "the room stopped responding"), errors.New("rooms: the room hung, and was abandoned")}
)

func panicked(cause string) *ending {
	return &ending{"panicked", protocol.Ended(archenet.ErrShutdown, "the room crashed"), errors.New("rooms: the room panicked: " + cause)}
}

// failedToOpen keeps the error's text from the players, unless the game has put it in words for them.
func failedToOpen(err error) *ending {
	goodbye := protocol.Ended(archenet.ErrRefused, "the room could not be opened")
	var chosen *archenet.EndError
	if errors.As(err, &chosen) {
		goodbye = protocol.Refusal(chosen)
	}
	return &ending{"failed", goodbye, err}
}

// stoppedWith is the end of a room whose server's Update has returned err.
func stoppedWith(err error) *ending {
	if errors.Is(err, archenet.ErrShutdown) {
		return &ending{label: "closed", goodbye: shutDown.goodbye}
	}
	return &ending{"failed", protocol.Ended(archenet.ErrShutdown, "the room failed"), err}
}
