package web

import (
	"bytes"
	"fmt"
	"image/png"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/examples/arena/rules"
)

func TestBrowserReloadOnAFullServerKeepsThePlaceAndTheScore(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.join(m.URL, "me")
	first := m.untilPlaying("me").ID
	m.do(func() { bodyOf[rules.Fighter](m, "me").Score = 7 })

	for _, comeBack := range []func(){
		func() { page.do(chromedp.Reload()) },
		func() {
			page.do(chromedp.Navigate(m.URL + "settings.json"))
			m.until("the player is away", func() bool { return m.player("me").Away })
			page.do(chromedp.Evaluate[chromedp.Void]("history.back()"))
		},
		func() { // with the other transport
			page.doWithout("WebTransport")
			page.do(chromedp.Navigate(m.URL + "?name=me"))
			assert.Equal(t, "WebSocket", page.transport())
		},
	} {
		comeBack()
		page.openPanel()
		page.untilShown("#scores .mine td:nth-child(2)", "7")
		m.walk("me", page.pushKeys)
		assert.Equal(t, first, m.untilPlaying("me").ID)
	}
	m.do(func() {
		assert.Len(t, m.server.Players(), 2)
		assert.Empty(t, m.left)
	})

	page.do(chromedp.Navigate(m.URL + "?name=renamed"))
	m.untilPlaying("renamed")
	m.do(func() {
		assert.ErrorIs(t, m.left["me"], archenet.ErrLeft, "a link with another name gives up the old place")
	})

	other := openTab(t)
	other.do(chromedp.Navigate(m.URL + "?name=renamed"))
	other.untilShown("#status", "Could not join: the match is full")

	// A tab that is duplicated gets a copy of the storage.
	page.untilShown("#names", "renamed")
	other.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("sessionStorage.session = %q", evaluate[string](page, "sessionStorage.session"))), chromedp.Reload())
	page.untilShown("#status", "a copy of this tab has taken your place")
	other.untilShown("#names", "renamed")
}

func TestBrowserWithAStaleTokenJoinsOnlyAsWhoWasAskedFor(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	store := func(name string, age time.Duration) {
		page.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
			`sessionStorage.session = JSON.stringify({name: %q, spectate: false, token: "A".repeat(22), lastSeen: Date.now() - %d})`, name, age.Milliseconds())))
	}
	page.do(chromedp.Navigate(m.URL))
	store("me", 31*time.Second)
	page.do(chromedp.Reload())
	page.until(`!lobby.hidden && document.querySelector("#name").value == "me"`)
	page.click("#watch")
	page.untilShown("#vitals p", "Watching")
	page.say("hello")
	m.untilHeard(rules.Chat{From: "me", Text: "hello", Spectator: true})
	m.do(func() { assert.NotContains(t, m.chat, rules.Chat{Text: "me joined"}) })
	page.until(fmt.Sprint("JSON.parse(sessionStorage.session).lastSeen > ", evaluate[string](page, "String(Date.now())")))
	page.click("#leave")

	store("banned", 0)
	page.click("#play")
	m.walk("me", page.pushKeys)
}

func TestBrowserTrimsWhatIsTypedIntoAFullField(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.do(chromedp.Navigate(m.URL), chromedp.Focus(chromedp.CSS("#name")))
	page.commit("abcdefghijklmnopqrstuvwxyz")
	const field = `document.querySelector("#name")`
	page.until(field + `.value == "abcdefghijklmnopqrst"`)
	page.do(chromedp.Evaluate[chromedp.Void](field + ".setSelectionRange(2, 4)"))
	page.commit("123")
	page.commit("4")
	assert.Equal(t, "ab12efghijklmnopqrst", evaluate[string](page, field+".value"))
	assert.Equal(t, 4, evaluate[int](page, field+".selectionStart"))

	page.press(selectAll)
	page.commit("   a\tb\u200bc")
	assert.Equal(t, "a bc", evaluate[string](page, field+".value"))
}

func TestBrowserPlaysWithKeysAndTheMouse(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.join(m.URL, "me")
	m.walk("me", page.pushKeys)
	page.press(key{code: "Space"})
	m.until("the server sees a jump", func() bool { return bodyOf[rules.Position](m, "me").Z > 0 })

	var beam *rules.Beam
	m.do(func() { archenet.OnEvent(m.bot, func(heard rules.Beam, _ archenet.Heard) { beam = &heard }) })
	stage := page.rectOf("#stage")
	middleX, middleY := stage.X+stage.Width/2, stage.Y+stage.Height/2
	m.until("the weapons are loaded", func() bool { return m.server.Tick() > 60*rules.BeamReload })
	page.do(chromedp.MouseClickXY(middleX, middleY, chromedp.ButtonRight))
	m.until("the bot sees a beam", func() bool { return beam != nil })
	assert.True(t, rules.Point{}.Near(beam.From, beam.From.Plus(beam.From.Toward(beam.To).Times(rules.Width)), 0.5), "it is aimed at the middle")

	shot, err := png.Decode(bytes.NewReader(call(page, cdppage.CaptureScreenshot, cdppage.CaptureScreenshotParams{}).Data))
	require.NoError(t, err)
	current := 0
	for x := range shot.Bounds().Dx() {
		if red, green, blue, _ := shot.At(x, int(middleY)).RGBA(); green > 2*red && blue > 2*red {
			current++
		}
	}
	assert.Greater(t, current, int(stage.Width/3), "the current is drawn across the middle")
}

func TestBrowserKeepsItsOwnKeys(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.join(m.URL, "me")
	// An event that the page makes itself is handled alike, and does not reload it.
	isTaken := func(event string) bool {
		return evaluate[bool](page, `!document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {bubbles: true, cancelable: true, `+event+`}))`)
	}
	for _, event := range []string{
		`code: "F5"`, `code: "F12"`, `code: "Tab"`, `code: "KeyR", ctrlKey: true`, `code: "KeyR", metaKey: true`,
		`code: "KeyF", ctrlKey: true`, `code: "Digit1", ctrlKey: true`, `code: "ArrowLeft", altKey: true`,
	} {
		assert.False(t, isTaken(event), event)
	}
	assert.True(t, isTaken(`code: "Digit1"`))
	page.until(`!document.querySelector("[name=Prediction]").checked`)

	page.press(key{code: "Tab", name: "Tab", virtual: 9})
	page.until(`document.activeElement.id == "line"`)
}

func TestBrowserTakesComposedAndPastedText(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.do(chromedp.Navigate(m.URL), chromedp.Focus(chromedp.CSS("#name")))
	page.compose("s", "さ", "さk", "さく", "さくら")
	page.commit("桜")
	page.commit(strings.Repeat("🙂", 20))
	name := "桜" + strings.Repeat("🙂", 15) // all that fits in 64 bytes
	page.until(fmt.Sprintf(`document.querySelector("#name").value == %q`, name))
	page.press(enter)
	page.untilShown("#names", name)
	m.untilHeard(rules.Chat{Text: name + " joined"})

	// A Spanish layout's dead key is a composition of the accent, which the vowel ends.
	page.press(enter)
	for _, part := range [][2]string{{"caf", "é"}, {" m", "á"}} {
		page.do(chromedp.KeyEvent(part[0]))
		page.compose("´")
		page.commit(part[1])
	}
	page.do(chromedp.KeyEvent("s"))
	page.press(enter)
	m.untilHeard(rules.Chat{From: name, Text: "café más"})

	// While an input method composes, Escape and Enter are its own.
	page.press(enter)
	page.compose("に", "にほん")
	page.press(key{code: "Escape", virtual: 229}, key{code: "Enter", virtual: 229})
	page.commit("日本")
	page.press(enter)
	m.untilHeard(rules.Chat{From: name, Text: "日本"})

	page.press(enter)
	page.commit("Việt مرحبا!")
	page.press(selectAll, cut, paste, paste, enter)
	m.untilHeard(rules.Chat{From: name, Text: "Việt مرحبا!Việt مرحبا!"})

	page.press(enter)
	page.commit(strings.Repeat("語", 200))
	assert.Equal(t, strings.Repeat("語", 120), evaluate[string](page, `document.querySelector("#line").value`))
	page.press(enter)
	page.untilShown("#chat p:last-child", strings.Repeat("語", 120))
	line, log := page.rectOf("#chat p:last-child"), page.rectOf("#chat")
	assert.LessOrEqual(t, line.Width, log.Width)
	assert.Greater(t, line.Height, 2*page.rectOf("#chat p").Height, "the long line wraps")

	page.do(chromedp.Evaluate[chromedp.Void](`for (let i = 0; i < 6; i++) { line.value = "spam"; line.form.requestSubmit(); }`))
	page.untilShown("#chat", "Your line was not sent")
	m.do(func() { assert.Zero(t, bodyOf[rules.Weapons](m, name).LastBolt, `the "f" of "café" fired nothing`) })
}

func TestBrowserShowsOtherPeoplesWordsAsText(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.join(m.URL, markup)
	page.untilShown("#match", markup+" joined")
	assert.Equal(t, markup, evaluate[string](page, `document.querySelector("#chat .server:last-child bdi").textContent`))
	page.openPanel()
	page.untilShown("#scores", markup)
	m.do(func() {
		assert.NoError(t, archenet.Send(m.bot, rules.Say{Text: markup + "\u202egnp.exe\x1b[2J\nbot: hi"}))
	})
	page.untilShown("#chat p:last-child", "bot: "+markup+"\uFFFDgnp.exe\uFFFD[2J\uFFFDbot: hi")
	page.until(`!document.querySelector("img, b")`)

	m.do(func() { m.server.Kick(m.player(markup).Player, markup) })
	assert.Contains(t, page.untilShown("#status", "Disconnected: you were removed"), markup)
	page.until(`!document.querySelector("img, b")`)

	page.do(chromedp.Navigate(m.URL + "?name=banned"))
	assert.Contains(t, page.untilShown("#status", "Could not join: the server would not let you in"), markup)
	page.until(`!document.querySelector("img, b")`)
}

func TestBrowserOnAPhonePlaysByTouch(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.do(chromedp.EmulateViewport(390, 720, chromedp.EmulateMobile, chromedp.EmulateTouch), chromedp.Navigate(m.URL+"?name=me"))
	for _, screen := range []rect{{Width: 390, Height: 720}, {Width: 720, Height: 390}} {
		page.do(chromedp.EmulateViewport(int64(screen.Width), int64(screen.Height), chromedp.EmulateMobile, chromedp.EmulateTouch))
		page.untilShown("#names", "me")
		page.until(fmt.Sprintf(`innerWidth == %v && document.documentElement.scrollWidth == innerWidth`, screen.Width))
		for _, control := range []string{"#stick", "#jump", "#bolt", "#beam", "#sprint", "#line", "#more", "#switch", "#leave"} {
			r := page.rectOf(control)
			assert.GreaterOrEqual(t, min(r.Width, r.Height), 36.0, "%s is large enough for a thumb", control)
			assert.True(t, r.X >= 0 && r.Y >= 0 && r.X+r.Width <= screen.Width && r.Y+r.Height <= screen.Height, "%s is on the screen", control)
		}

		m.walk("me", func(way float32, meanwhile func()) {
			thumb := page.finger(1, "#stick", 0.5+0.45*float64(way))
			page.touch(input.DispatchTouchEventTypeTouchStart, page.finger(1, "#stick", 0.5))
			page.touch(input.DispatchTouchEventTypeTouchMove, thumb)
			page.touch(input.DispatchTouchEventTypeTouchStart, thumb, page.finger(2, "#sprint", 0.5))
			m.until("a second finger sprints", func() bool { return bodyOf[rules.Stamina](m, "me").Sprinting })
			meanwhile()
			page.touch(input.DispatchTouchEventTypeTouchEnd)
		})
		m.until("the player lets go", func() bool { return *bodyOf[rules.Input](m, "me") == rules.Input{} })

		var before rules.Weapons
		m.do(func() { before = *bodyOf[rules.Weapons](m, "me") })
		for button, worked := range map[string]func() bool{
			"#jump": func() bool { return bodyOf[rules.Position](m, "me").Z > 0 },
			"#bolt": func() bool { return bodyOf[rules.Weapons](m, "me").LastBolt > before.LastBolt },
			"#beam": func() bool { return bodyOf[rules.Weapons](m, "me").LastBeam > before.LastBeam },
		} {
			page.touch(input.DispatchTouchEventTypeTouchStart, page.finger(1, button, 0.5))
			m.until(button+" works", worked)
			page.touch(input.DispatchTouchEventTypeTouchEnd)
		}
	}
}

func TestBrowserOnAPhoneShowsALongLineAndALongNameWhole(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	name := strings.Repeat("W", 20)
	page.do(chromedp.EmulateViewport(360, 640, chromedp.EmulateMobile, chromedp.EmulateTouch), chromedp.Navigate(m.URL+"?name="+name))
	page.untilShown("#names", name)
	m.do(func() {
		bodyOf[rules.Position](m, name).Point = rules.Point{X: rules.Floor.Min.X + 1, Y: rules.Floor.Max.Y - 1}
	})
	page.say(strings.Repeat("long word ", 12))
	page.untilShown("#chat", "long word")
	for _, screen := range [][2]int64{{360, 640}, {640, 300}} {
		page.do(chromedp.EmulateViewport(screen[0], screen[1], chromedp.EmulateMobile, chromedp.EmulateTouch))
		page.until(fmt.Sprint("innerWidth == ", screen[0], " && chat.lastChild.getBoundingClientRect().top > chat.getBoundingClientRect().top - 1"))
		assert.GreaterOrEqual(t, page.rectOf("#names .mine").X, -0.5)
		page.until(`(h => h.scrollWidth <= h.clientWidth)(document.querySelector("#match h1"))`)
		page.until(`chat.matches(".dim") && getComputedStyle(chat).opacity < 0.5 == innerWidth > innerHeight`) // upright, it covers nothing
	}
}

func TestBrowserLeavesAndSwitchesBetweenWatchingAndPlaying(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.join(m.URL, "me")
	page.click("#switch")
	page.untilShown("#vitals p", "Watching")
	page.say("I give up")
	m.untilHeard(rules.Chat{From: "me", Text: "I give up", Spectator: true})
	page.untilShown("#chat p:last-child .badge", "spectator")

	page.click("#switch")
	page.untilShown("#names", "me")
	m.walk("me", page.pushKeys)

	for _, leave := range []func(){
		func() { page.click("#leave") },
		func() { page.press(enter, escape, escape) }, // the first Escape only closes the chat
	} {
		page.untilShown("#names", "me")
		leave()
		page.untilShown("#status", "You have left")
		page.until(`document.activeElement.id == "play"`)
		m.until("the player is gone", func() bool { return m.player("me").ID == 0 })
		m.do(func() { assert.ErrorIs(t, m.left["me"], archenet.ErrLeft) })
		page.click("#play")
	}
	page.untilShown("#names", "me")
	page.click("#leave")
	page.do(chromedp.Reload())
	page.until(`!lobby.hidden && progress.hidden && !advice.textContent`)
	assert.Equal(t, "me", evaluate[string](page, `document.querySelector("#name").value`))
	m.do(func() { assert.Zero(t, m.aways) })

	page.do(chromedp.Navigate(m.URL + "?spectate"))
	page.untilShown("#vitals p", "Watching")
}

func TestBrowserHiddenKeepsItsPlaceAndFrozenComesBack(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.join(m.URL, "me")
	first := m.untilPlaying("me").ID
	page.hide(func() {
		var hiddenAt int64
		m.do(func() { hiddenAt = m.server.Tick() })
		m.until("the timeout of 15 s has passed", func() bool { return m.server.Tick() > hiddenAt+17*60 })
		m.untilPlaying("me")
	})
	m.walk("me", page.pushKeys)
	m.do(func() { assert.Zero(t, m.aways) })

	freezeUntil := func(what string, holds func() bool) {
		page.hide(func() {
			call(page, cdppage.SetWebLifecycleState, cdppage.SetWebLifecycleStateParams{State: cdppage.SetWebLifecycleStateStateFrozen})
			m.hurryUntil(what, holds)
			call(page, cdppage.SetWebLifecycleState, cdppage.SetWebLifecycleStateParams{State: cdppage.SetWebLifecycleStateStateActive})
		})
		m.walk("me", page.pushKeys)
	}
	freezeUntil("the player times out", func() bool { return m.player("me").Away })
	assert.Equal(t, first, m.untilPlaying("me").ID)
	freezeUntil("the player's place is given up", func() bool { return m.player("me").ID == 0 })
	page.untilShown("#chat", "Your place was gone")
}

func TestBrowserStaysOnThePageWhenTheServerIsDown(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	page.do(chromedp.Navigate(m.URL))
	page.until(`progress.hidden && progress.value == progress.max && progress.max > 1e6`)
	require.NoError(t, m.Close())
	page.click("#play")
	page.untilShown("#status", "Could not join: the server did not answer")
	assert.Equal(t, m.URL, evaluate[string](page, "location.href"))
}

func TestBrowserTriesAFailedDownloadAgain(t *testing.T) {
	m, page := startLive(t, 1), openTab(t)
	call(page, network.Enable, network.EnableParams{})
	call(page, network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: []*network.BlockPattern{{URLPattern: m.URL + "arena.wasm?*", Block: true}}})
	page.do(chromedp.Navigate(m.URL + "?name=" + url.QueryEscape("a & b")))
	page.untilShown("#status", "Could not load the game")
	call(page, network.SetBlockedURLs, network.SetBlockedURLsParams{})
	page.click("#play")
	m.walk("a & b", page.pushKeys)
}
