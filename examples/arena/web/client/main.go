//go:build js && wasm

// Client is the arena in a browser. page.js gives it its settings, and shows why it ended.
package main

import (
	"math/rand/v2"
	"syscall/js"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/arena/window"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/ws"
)

func main() {
	page := js.Global().Get("arena")
	switch admitted, err := play(page); {
	case err != nil && admitted:
		page.Call("ended", "Disconnected: "+err.Error())
	case err != nil:
		page.Call("ended", "Could not join: "+err.Error())
	}
}

func play(page js.Value) (admitted bool, err error) {
	world, shaper := ecs.NewWorld(), transport.NewShaper(transport.Link{}, rand.Uint64())
	game := rules.NewGame(rules.Settings{Model: rules.Model(page.Get("input").String()), TickRate: page.Get("tickRate").Int()})
	config := archenet.ClientConfig{Name: page.Get("name").String(), Spectator: page.Get("spectate").Bool()}

	var client *archenet.Client[rules.Input]
	join := func() (*archenet.Client[rules.Input], error) {
		dialer := ws.Dialer(page.Get("socket").String(), ws.Config{Shaper: shaper})
		joining, err := archenet.NewClient(dialer, game, &world, config)
		if err == nil {
			client = joining
		}
		return joining, err
	}
	if _, err := join(); err != nil {
		return false, err
	}
	page.Call("started")
	// A hidden tab gets no frames. The client resumes by itself, and after too long for that it joins again.
	err = window.Play(window.Config{Client: client, World: &world, Shaper: shaper, Rejoin: join})
	return client.Player() != 0, err
}
