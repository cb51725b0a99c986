package lobby

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/archenet/archenet/internal/protocol"
)

const (
	maxRequestBytes = 4 << 10
	// maxFailures is how many places a player tries before giving up.
	maxFailures = 8
)

// Place is a lobby's answer: where to play, and the ticket that gets its caller in.
type Place struct {
	// Address is for archenet.Dial. WebAddress is for a browser, if the server has one.
	Address    string `json:"address"`
	WebAddress string `json:"webAddress,omitempty"`
	// Room goes in ClientConfig.Room. It is also the code to give to friends.
	Room string `json:"room"`
	// Server is the [Server.ID].
	Server string `json:"server"`
	// Ticket goes in ClientConfig.Token. It is good for 30 seconds. Keep it out of logs.
	Ticket string `json:"ticket"`
}

// joinRequest is the body of POST /join.
type joinRequest struct {
	Room    string    `json:"room,omitempty"`
	Private bool      `json:"private,omitempty"`
	Failed  []failure `json:"failed,omitempty"`
}

// failure is a place that a caller was given, and did not get into. It changes where that caller goes, and nobody else.
type failure struct {
	Room   string `json:"room"`
	Server string `json:"server"`
	// Full means that the server answered, and had no space.
	Full bool `json:"full,omitempty"`
	// Ended means that the server answered, and the room had ended or the server was shutting down.
	Ended bool `json:"ended,omitempty"`
}

// roomList is the answer to GET /rooms.
type roomList struct {
	Rooms []Room `json:"rooms"`
}

// problem is the body of every answer but a 200.
type problem struct {
	Error string `json:"error"`
}

// parseJoinRequest reads a body, which may be empty.
func parseJoinRequest(body []byte) (asked joinRequest, err error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return asked, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&asked); err != nil {
		return asked, fmt.Errorf(`the body must be JSON such as {} or {"room":"CODE"}: %w`, err)
	}
	hasCode := asked.Room != ""
	asked.Room = trimPasted(asked.Room)
	switch {
	case hasCode && asked.Room == "":
		return asked, errors.New("the room's code is blank")
	case len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		return asked, errors.New("the body goes on after its JSON")
	case len(asked.Room) > protocol.MaxRoomBytes:
		return asked, fmt.Errorf("a room's code has at most %d bytes", protocol.MaxRoomBytes)
	case asked.Room != "" && asked.Private:
		return asked, errors.New("ask for a room by its code or for a new private one, not both")
	case len(asked.Failed) > maxFailures:
		return asked, fmt.Errorf("failed lists at most %d places", maxFailures)
	}
	return asked, nil
}

// trimPasted removes what comes with a code or a URL from a chat or a page: spaces, invisible marks, quotes and brackets.
func trimPasted(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Quotation_Mark) || strings.ContainsRune("`<>", r)
	})
}

// refusal is an answer other than 200. Its reason is for the caller to read.
type refusal struct {
	status     int
	reason     string
	retryAfter time.Duration
}

func (r *refusal) Error() string { return r.reason }

var (
	errNoList      = &refusal{http.StatusServiceUnavailable, "the servers cannot be listed", 2 * time.Second}
	errNoServer    = &refusal{http.StatusServiceUnavailable, "no server can open a room", 2 * time.Second}
	errSlowSignIn  = &refusal{http.StatusServiceUnavailable, "signing in took too long", 2 * time.Second}
	errUnknownCode = &refusal{status: http.StatusNotFound, reason: "no room has that code"}
)
