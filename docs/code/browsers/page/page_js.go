// Package page holds the code of docs/browsers.md that builds only for js/wasm.
package page

import (
	"syscall/js"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/transport"
)

// Input stands for the game's own.
type Input struct{ Jump bool }

// Play updates a client on each of the browser's frames. It never returns.
func Play(client *archenet.Client[Input], readInput func() Input, draw func(), showEnd func(error)) {
	var frame js.Func
	frame = js.FuncOf(func(js.Value, []js.Value) any {
		client.SetInput(readInput())
		if err := client.Update(time.Now()); err != nil {
			showEnd(err)
			return nil
		}
		draw()
		return js.Global().Call("requestAnimationFrame", frame)
	})
	js.Global().Call("requestAnimationFrame", frame)
	select {}
}

// JoinOrResume starts a client that keeps its place over a reload.
func JoinOrResume(dialer transport.Dialer, game *archenet.Game[Input], world *ecs.World) (*archenet.Client[Input], error) {
	storage := js.Global().Get("sessionStorage")
	var config archenet.ClientConfig
	if token := storage.Call("getItem", "token"); token.Truthy() {
		config.ResumeToken = token.String()
	}
	client, err := archenet.NewClient(dialer, game, world, config)
	if err != nil {
		return nil, err
	}
	client.OnResumeToken(func(token string) { storage.Call("setItem", "token", token) })
	js.Global().Call("addEventListener", "pagehide", js.FuncOf(func(js.Value, []js.Value) any {
		go client.Suspend()
		return nil
	}))
	return client, nil
}
