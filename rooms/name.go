package rooms

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Default is the room of a client that names none.
const Default = "default"

const maxNameBytes = 64

// CheckName returns an error unless name is 1 to 64 ASCII letters, digits, hyphens and underscores. Case matters.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("a room's name is empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("a room's name has %d bytes: keep it to %d", len(name), maxNameBytes)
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
