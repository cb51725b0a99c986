// Package actions holds the code of docs/actions.md and docs/speed.md.
package actions

import (
	"fmt"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
)

type Input struct{}

type Buy struct{ Swords uint8 }
type Refusal uint8

const TooDear Refusal = 1

type Purse struct{ Gold, Swords int32 }

type SetSpeed struct{ Speed float32 }

func newGame() *archenet.Game[Input] {
	game := archenet.NewGame[Input]()
	archenet.ReconcileResource[Purse](game)
	archenet.Action[Buy, Refusal](game)
	game.Simulate(func() archenet.System { return archenet.SystemFunc(shop) })
	archenet.ServerAction[SetSpeed, string](game)
	return game
}

func shop(w *ecs.World) {
	commands, purse := ecs.GetResource[archenet.Commands](w), ecs.GetResource[Purse](w)
	for request := range archenet.Actions[Buy, Refusal](commands) {
		swords := int32(request.Action.Swords)
		if purse.Gold < 10*swords {
			request.Refuse(TooDear)
			continue
		}
		purse.Gold, purse.Swords = purse.Gold-10*swords, purse.Swords+swords
		request.Accept()
	}
}

func buy(client *archenet.Client[Input], show func(string)) error {
	archenet.OnAnswer(client, func(answer archenet.Answer[Buy, Refusal]) {
		if answer.Status == archenet.Refused && answer.Reply == TooDear {
			show(fmt.Sprint("not enough gold for ", answer.Action.Swords))
		}
	})
	_, err := archenet.Submit(client, Buy{Swords: 2})
	return err
}

func serve(server *archenet.Server[Input]) {
	archenet.OnAction(server, func(request archenet.Request[SetSpeed, string]) {
		if err := server.SetSpeed(float64(request.Action.Speed)); err != nil {
			request.Refuse(err.Error())
		} else {
			request.Accept()
		}
	})
}
