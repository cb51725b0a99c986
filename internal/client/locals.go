package client

import (
	"fmt"
	"math"
	"slices"

	"github.com/archenet/archenet/ecs"
	"github.com/archenet/archenet/inputlog"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/protocol"
	"github.com/archenet/archenet/transport"
)

// Local is one more player on a client's connection.
type Local[I any] struct {
	// Player is zero until they are admitted. Err is why they are gone, if they are.
	Player  ecs.PlayerID
	Err     error
	Sampler *inputlog.Sampler[I]

	request protocol.LocalRequest
}

// Locals is a client's players other than the first.
type Locals[I any] struct {
	// Playing have been admitted.
	Playing []*Local[I]
	// Admitted is called when one more has been.
	Admitted func()

	applying []*Local[I]
	lastSlot uint32
	format   *inputlog.Format[I]
	mail     *Mail
}

// NewLocals returns none yet, and has mail tell them of the server's answers.
func NewLocals[I any](format *inputlog.Format[I], mail *Mail) *Locals[I] {
	ls := &Locals[I]{format: format, mail: mail}
	kind, decode := mark.Decoder[protocol.LocalStatus](mail.types, "Message", nil)
	mail.Hooks[kind] = append(mail.Hooks[kind], func(words []uint64) { ls.takeStatus(decode(words)) })
	return ls
}

// Add asks the server for one more player, whose input log has this depth.
func (ls *Locals[I]) Add(name string, token []byte, depth int) (*Local[I], error) {
	// Each player's part of an input packet needs room for what they hold and for a press. The rest is for acks.
	const ackBits, headerBits = 1600, 200
	players := 2 + len(ls.Playing) + len(ls.applying)
	if most := min(protocol.MaxLocalPlayers, (8*transport.MaxDatagram-ackBits)/(2*ls.format.Bits()+headerBits)); players > most {
		return nil, fmt.Errorf("archenet: %w: a connection has room for %d players with an input of %d bits", transport.ErrLimit, most, ls.format.Bits())
	}
	request := protocol.LocalRequest{Slot: ls.lastSlot + 1, Name: name, Token: slices.Clone(token)}
	if err := Send(ls.mail, request); err != nil {
		return nil, err
	}
	ls.lastSlot++
	local := &Local[I]{Sampler: inputlog.NewSampler(ls.format, ls.mail.world, depth), request: request}
	ls.applying = append(ls.applying, local)
	return local, nil
}

// Leave tells the server that a player goes, unless they are gone.
func (ls *Locals[I]) Leave(local *Local[I]) {
	if local.Err != nil {
		return
	}
	ls.end(local, protocol.ErrLeft)
	ls.mustSend(protocol.LocalRequest{Slot: local.request.Slot, Leave: true})
}

// mustSend ends the client if it fails, since a player would otherwise wait, or keep their place, for good.
func (ls *Locals[I]) mustSend(request protocol.LocalRequest) {
	if err := Send(ls.mail, request); err != nil {
		ls.mail.connection.Leave(err)
	}
}

// askAgain repeats the requests that have no answer, to a process that may not have had them.
func (ls *Locals[I]) askAgain() {
	for _, local := range ls.applying {
		ls.mustSend(local.request)
	}
}

// goBack has every player apply again. Those whom the server's save has get their places back.
func (ls *Locals[I]) goBack() {
	for _, local := range ls.Playing {
		local.Player = 0
	}
	ls.applying, ls.Playing = slices.Concat(ls.Playing, ls.applying), nil
	ls.askAgain()
}

func (ls *Locals[I]) end(local *Local[I], err error) {
	isThis := func(other *Local[I]) bool { return other == local }
	local.Err, ls.Playing, ls.applying = err, slices.DeleteFunc(ls.Playing, isThis), slices.DeleteFunc(ls.applying, isThis)
}

func (ls *Locals[I]) takeStatus(status protocol.LocalStatus) {
	all := slices.Concat(ls.applying, ls.Playing)
	switch at := slices.IndexFunc(all, func(local *Local[I]) bool { return local.request.Slot == status.Slot }); {
	case at < 0 && status.Player != 0:
		// The player has left, at a time that the server may have lost.
		ls.mustSend(protocol.LocalRequest{Slot: status.Slot, Leave: true})
	case at < 0:
	case status.Player == 0:
		ls.end(all[at], status.Err())
	case all[at].Player == 0:
		local := all[at]
		ls.applying = slices.Delete(ls.applying, at, at+1)
		local.Player, ls.Playing = status.Player, append(ls.Playing, local)
		local.Sampler.CountFrom(status.Presses)
		ls.Admitted()
	}
}

// find returns the sampler of one of the other players, or nil.
func (ls *Locals[I]) find(player ecs.PlayerID) *inputlog.Sampler[I] {
	for _, local := range ls.Playing {
		if local.Player == player {
			return local.Sampler
		}
	}
	return nil
}

// Has reports whether a player is this client's, the first included.
func (ls *Locals[I]) Has(player ecs.PlayerID) bool {
	return player == ls.mail.connection.Welcome.Player || ls.find(player) != nil
}

// Logs walks their input logs.
func (ls *Locals[I]) Logs(yield func(inputlog.Log[I]) bool) {
	for _, local := range ls.Playing {
		if !yield(local.Sampler.Log()) {
			return
		}
	}
}

// OldestPress returns the tick of the oldest of their presses that the server has yet to deal with.
func (ls *Locals[I]) OldestPress() int64 {
	oldest := int64(math.MaxInt64)
	for _, local := range ls.Playing {
		oldest = min(oldest, local.Sampler.OldestUnsettled())
	}
	return oldest
}
