package web

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

func findChromium(t *testing.T) string {
	if testing.Short() {
		t.Skip("builds the client for wasm, and drives a browser")
	}
	names := []string{"chromium", "chromium-browser", "google-chrome", "chrome"}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Skip("no browser to drive: the PATH has none of " + strings.Join(names, ", "))
	return ""
}

// tab is the only page of a headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab starts a browser that throttles a hidden tab as a player's does, but after one second and not five minutes.
func openTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(640, 480), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("use-angle", "swiftshader"), chromedp.Flag("enable-unsafe-swiftshader", true),
		chromedp.Flag("disable-background-timer-throttling", false), chromedp.Flag("disable-backgrounding-occluded-windows", false),
		chromedp.Flag("enable-features", "IntensiveWakeUpThrottling:grace_period_seconds/1"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// call sends one command of the DevTools protocol.
func call[P, R any](b tab, command cdp.Command[P, R], parameters P) R {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Call(ctx, command, parameters)
	require.NoError(b.t, err)
	return result
}

func evaluate[T any](b tab, expression string) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err)
	return value
}

// until waits for an expression to be true. It asks from outside, since a hidden page's own timers are throttled.
func (b tab) until(expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		// Asking fails while one page gives way to another.
		if holds, _ := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		}
	}
	require.FailNow(b.t, "never true: "+expression, evaluate[string](b, "document.body.innerText"))
}

// untilShown waits for an element to be on the page with some words in it, and returns all its text.
func (b tab) untilShown(selector, words string) string {
	b.t.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	b.until(fmt.Sprintf("%s?.checkVisibility() && %[1]s.textContent.includes(%q)", element, words))
	return evaluate[string](b, element+".textContent")
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// join fills in the form, and waits for the match.
func (b tab) join(url, name string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url), chromedp.SendKeys(chromedp.CSS("#name"), name))
	b.click("#play")
	b.untilShown("#names", name)
}

// doWithout has the pages that are loaded from now on lack a feature of the browser.
func (b tab) doWithout(feature string) {
	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: "delete window." + feature})
}

func (b tab) openPanel() {
	b.t.Helper()
	b.untilShown("#more", "Scores")
	if !evaluate[bool](b, "panel.checkVisibility()") {
		b.click("#more")
	}
}

// transport is the one that the panel shows.
func (b tab) transport() string {
	b.t.Helper()
	b.openPanel()
	return b.untilShown("#transport", "Web")
}

// key is a key of the keyboard, with its code in Windows, by which the browser knows its own shortcuts.
type key struct {
	code, name, text string
	virtual          int64
	modifiers        int64
	// command is what macOS would have made of the key.
	command string
}

const control = 2

var (
	enter     = key{code: "Enter", text: "\r", virtual: 13}
	escape    = key{code: "Escape", virtual: 27}
	selectAll = key{code: "KeyA", virtual: 'A', modifiers: control, command: "selectAll"}
	cut       = key{code: "KeyX", virtual: 'X', modifiers: control, command: "cut"}
	paste     = key{code: "KeyV", virtual: 'V', modifiers: control, command: "paste"}
)

// hold keeps a key down while something happens.
func (b tab) hold(k key, meanwhile func()) {
	b.t.Helper()
	event := input.DispatchKeyEventParams{Code: k.code, Key: k.name, Text: k.text, WindowsVirtualKeyCode: k.virtual, Modifiers: k.modifiers}
	down, up := event, event
	down.Type, down.Commands, up.Type = input.DispatchKeyEventTypeKeyDown, strings.Fields(k.command), input.DispatchKeyEventTypeKeyUp
	call(b, input.DispatchKeyEvent, down)
	meanwhile()
	call(b, input.DispatchKeyEvent, up)
}

func (b tab) press(keys ...key) {
	b.t.Helper()
	for _, k := range keys {
		b.hold(k, func() {})
	}
}

// pushKeys is for [live.walk].
func (b tab) pushKeys(way float32, meanwhile func()) {
	b.hold(key{code: map[float32]string{-1: "KeyA", 1: "KeyD"}[way]}, meanwhile)
}

// compose has the input method show each of the drafts in turn, as it does for a dead key or for Japanese.
func (b tab) compose(drafts ...string) {
	b.t.Helper()
	for _, draft := range drafts {
		end := int64(len(utf16.Encode([]rune(draft))))
		call(b, input.ImeSetComposition, input.ImeSetCompositionParams{Text: draft, SelectionStart: end, SelectionEnd: end})
	}
}

// commit has the input method put text in the field, in place of any draft.
func (b tab) commit(text string) {
	b.t.Helper()
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

func (b tab) say(text string) {
	b.t.Helper()
	b.press(enter)
	b.commit(text)
	b.press(enter)
}

// rect is where an element is on the screen.
type rect struct{ X, Y, Width, Height float64 }

func (b tab) rectOf(selector string) rect {
	b.t.Helper()
	return evaluate[rect](b, fmt.Sprintf(`(r => ({X: r.x, Y: r.y, Width: r.width, Height: r.height}))(document.querySelector(%q).getBoundingClientRect())`, selector))
}

// finger returns a touch on an element, a share of the way across it. Each finger has its own id.
func (b tab) finger(id float64, selector string, across float64) *input.TouchPoint {
	r := b.rectOf(selector)
	return &input.TouchPoint{ID: &id, X: r.X + across*r.Width, Y: r.Y + r.Height/2}
}

func (b tab) touch(kind input.DispatchTouchEventType, fingers ...*input.TouchPoint) {
	b.t.Helper()
	call(b, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: append([]*input.TouchPoint{}, fingers...)})
}

// hide minimises the window while something happens.
func (b tab) hide(meanwhile func()) {
	b.t.Helper()
	set := func(state browser.WindowState, visibility string) {
		window := call(b, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
		call(b, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: state}})
		b.until(`document.visibilityState == "` + visibility + `"`)
	}
	set(browser.WindowStateMinimized, "hidden")
	meanwhile()
	set(browser.WindowStateNormal, "visible")
}
