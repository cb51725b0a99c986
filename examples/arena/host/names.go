package host

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

// names has the names that were changed, because another player had them.
type names map[archenet.PlayerID]string

// of returns a player's name, cut to fit [rules.Name].
func (n names) of(p archenet.Player) string {
	return cmp.Or(n[p.ID], rules.NameLimit.Cut(strings.TrimSpace(p.Name)), fmt.Sprint("player ", p.ID))
}

// give returns a newcomer's name, with a number after it if somebody who plays has it already.
func (n names) give(newcomer archenet.Player, present []archenet.Player) string {
	hasTheName := func(p archenet.Player) bool { return p.ID != newcomer.ID && !p.Spectator && n.of(p) == n.of(newcomer) }
	wanted := n.of(newcomer)
	for number := 2; slices.ContainsFunc(present, hasTheName); number++ {
		suffix := fmt.Sprintf(" (%d)", number)
		n[newcomer.ID] = rules.NameLimit.CutBefore(wanted, suffix) + suffix
	}
	return n.of(newcomer)
}
