//go:build js

// Page is the browser's side of browser_test.go. It asks the test what to do, and reports how that goes.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"syscall/js"
	"time"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/internal/runner"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/webtransport"
)

type task struct {
	Name, URL           string
	Echo, Shaped, IsOld bool
}

type report struct {
	Name, Transport, Reason, Err string
	// Opened is how long the first connection took.
	Opened time.Duration
}

func main() {
	stop := make(chan struct{})
	for {
		response, err := http.Get("/task")
		if err != nil {
			return
		}
		var next task
		if json.NewDecoder(response.Body).Decode(&next) != nil {
			return
		}
		close(stop)
		stop = make(chan struct{})
		go run(next, stop)
	}
}

func run(t task, stop chan struct{}) {
	dialer, start := newDialer(t), time.Now()
	update, leave := play(t, dialer)
	defer leave()
	last := report{Name: t.Name}
	for frames := time.Tick(time.Second / 60); last.Err == ""; <-frames {
		now := last
		if err := update(time.Now()); err != nil {
			now.Err = err.Error()
		}
		now.Transport, now.Reason = dialer.Transport(), fmt.Sprint(dialer.FallbackReason())
		if now.Opened == 0 && now.Transport != "" {
			now.Opened = time.Since(start)
		}
		if now != last {
			last = now
			body, _ := json.Marshal(now)
			_, _ = http.Post("/report", "application/json", bytes.NewReader(body))
		}
		select {
		case <-stop:
			return
		default:
		}
	}
}

func newDialer(t task) *webtransport.FallbackDialer {
	var config webtransport.Config
	if t.Shaped {
		config.Shaper = transport.NewShaper(transport.Link{Latency: 100 * time.Millisecond, Loss: 0.05}, 1)
	}
	if t.IsOld {
		defer js.Global().Set("WebTransport", js.Global().Get("WebTransport"))
		js.Global().Delete("WebTransport")
	}
	return webtransport.NewFallbackDialer(t.URL, config)
}

// play starts a runner, or a connection that sends back all that it gets.
func play(t task, dialer transport.Dialer) (update func(time.Time) error, leave func()) {
	if t.Echo {
		conn := dialer.Dial()
		return func(now time.Time) error {
			conn.Update(now)
			for lane, data, ok := conn.Receive(); ok; lane, data, ok = conn.Receive() {
				_ = conn.Send(lane, data)
			}
			return conn.Err()
		}, func() { conn.Close(transport.Goodbye{}) }
	}
	world := ecs.NewWorld()
	client, err := archenet.NewClient(dialer, runner.NewGame(), &world, archenet.ClientConfig{Name: t.Name})
	if err != nil {
		panic(err)
	}
	return func(now time.Time) error {
		client.SetInput(runner.Input{X: 1})
		return client.Update(now)
	}, client.Close
}
