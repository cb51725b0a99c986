//go:build js && wasm

// Client is the arena in a browser. It gives page/page.js a few functions, which that calls from the browser's
// event loop. So none of them may block.
package main

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"syscall/js"
	"time"
	"unicode"
	"unsafe"

	"github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
	"github.com/archenet/archenet/examples/arena/window"
	"github.com/archenet/archenet/transport"
	"github.com/archenet/archenet/transport/webtransport"
)

// client is in one match at a time.
type client struct {
	// settings come from page/load.js.
	settings js.Value
	page     *window.Page
	dialer   *webtransport.FallbackDialer
	// vertices is the Uint8Array that each frame's are copied to.
	vertices js.Value
}

var uint8Array = js.Global().Get("Uint8Array")

func main() {
	c := &client{settings: js.Global().Get("arena"), vertices: uint8Array.New(0)}
	exports := map[string]any{}
	for name, call := range map[string]func(arguments []js.Value) any{
		"join":    func(a []js.Value) any { return c.join(a[0].String(), a[1].Bool(), a[2].String(), a[3]) },
		"update":  func(a []js.Value) any { return c.update(a[0].String()) },
		"say":     func(a []js.Value) any { c.page.Say(a[0].String()); return nil },
		"leave":   func(a []js.Value) any { go leave(c.page.Client(), a[0]); return nil },
		"suspend": func([]js.Value) any { go c.page.Client().Suspend(); return nil },
		"cutName": func(a []js.Value) any { return cut(rules.NameLimit, a[0].String(), a[1].String()) },
		"cutLine": func(a []js.Value) any { return cut(rules.ChatLimit, a[0].String(), a[1].String()) },
	} {
		exports[name] = js.FuncOf(func(_ js.Value, arguments []js.Value) any { return call(arguments) })
	}
	c.settings.Call("ready", exports)
	select {}
}

// join starts to join, and returns the text of an error or "". With a token, it takes the place that the token was for.
// keepToken is called with each new one.
func (c *client) join(name string, spectate bool, token string, keepToken js.Value) string {
	world, shaper := ecs.NewWorld(), transport.NewShaper(transport.Link{}, rand.Uint64())
	game := rules.NewGame(rules.Settings{Model: rules.Model(c.settings.Get("input").String()), TickRate: c.settings.Get("tickRate").Int()})
	config := archenet.ClientConfig{Name: name, Spectator: spectate, ResumeToken: token}
	c.dialer = webtransport.NewFallbackDialer(c.settings.Get("url").String(), webtransport.Config{Shaper: shaper})
	connect := func() (*archenet.Client[rules.Input], error) {
		joining, err := archenet.NewClient(c.dialer, game, &world, config)
		if err != nil {
			return nil, err
		}
		joining.OnResumeToken(func(token string) {
			config.ResumeToken = token
			keepToken.Invoke(token)
		})
		return joining, nil
	}
	first, err := connect()
	if err != nil {
		return err.Error()
	}
	c.page = window.NewPage(window.Config{Client: first, World: &world, Shaper: shaper, Rejoin: connect})
	return ""
}

// update takes a window.PageControls as JSON. It returns a window.Frame as JSON, and the bytes of the vertices.
func (c *client) update(controlsJSON string) []any {
	var controls window.PageControls
	if err := json.Unmarshal([]byte(controlsJSON), &controls); err != nil {
		panic(err) // the page and the program disagree
	}
	frame, vertices := c.page.Update(time.Now(), controls)
	frameJSON, _ := json.Marshal(struct { // it holds only strings, integers and booleans
		window.Frame
		Transport, Fallback string
	}{frame, c.dialer.Transport(), explainFallback(c.dialer.FallbackReason())})

	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(vertices))), len(vertices)*int(unsafe.Sizeof(window.Vertex{})))
	if c.vertices.Length() < len(bytes) {
		c.vertices = uint8Array.New(2 * len(bytes))
	}
	js.CopyBytesToJS(c.vertices, bytes)
	return []any{string(frameJSON), c.vertices.Call("subarray", 0, len(bytes))}
}

// pastedSpaces mends the invisible characters that come with pasted text.
var pastedSpaces = strings.NewReplacer("\t", " ", "\u200b", "", "\ufeff", "")

// cut returns what a field may keep of the text before its caret.
func cut(limit rules.TextLimit, before, after string) string {
	before = strings.TrimLeftFunc(pastedSpaces.Replace(before), unicode.IsSpace)
	return limit.CutBefore(archenet.PlainText(before), after)
}

func explainFallback(reason error) string {
	if reason == nil {
		return ""
	}
	return "WebTransport is not in use: " + archenet.PlainText(reason.Error())
}

// leave says goodbye, and calls done once that has been sent.
func leave(client *archenet.Client[rules.Input], done js.Value) {
	client.Close()
	done.Invoke()
}
