package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/archenet/archenet/internal/protocol"
)

// Default is the room of a client that names none.
const Default = "default"

// CheckName returns an error unless name is 1 to 64 ASCII letters, digits, hyphens and underscores. Case matters.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("a room's name is empty")
	case len(name) > protocol.MaxRoomBytes:
		return fmt.Errorf("a room's name has %d bytes: keep it to %d", len(name), protocol.MaxRoomBytes)
	}
	for _, r := range name {
		isAllowed := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || r == '_'
		if !isAllowed {
			return fmt.Errorf("a room's name has the character %U: use only A to Z, a to z, digits, - and _", r)
		}
	}
	return nil
}

// nameAskedFor returns the room that a client means. A pasted name often has spaces round it.
func nameAskedFor(sent string) (string, error) {
	name := cmp.Or(strings.TrimSpace(sent), Default)
	return name, CheckName(name)
}
