package access_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/archenet/archenet"
	"github.com/archenet/archenet/access"
)

func TestABanKicksInEveryRoomAndRefusesUntilItExpires(t *testing.T) {
	p := newProcess(t, access.Config{})
	red, blue := p.open(), p.open()
	ann, friend, other := p.join(red, "192.0.2.1:1", "ann"), p.join(blue, "192.0.2.1:2", ""), p.join(blue, "192.0.2.2:1", "bob")

	until := time.Date(2030, 1, 1, 0, 0, 10, 0, time.UTC)
	require.NoError(t, p.guard.Ban(access.Ban{Account: "ann", Address: red.AddressOf(red.Players()[0]), Until: until, Reason: "cheating"}))
	p.run(time.Second / 2)
	p.requireEnded(ann, archenet.ErrKicked, "your account is banned until 2030-01-01 00:00:10 UTC: cheating")
	p.requireEnded(friend, archenet.ErrKicked, "your address is banned")
	p.requirePlaying(other)

	p.requireEnded(p.join(blue, "192.0.2.3:1", "ann"), archenet.ErrRefused, "your account is banned")
	p.requireEnded(p.join(blue, "192.0.2.1:3", "eve"), archenet.ErrRefused, "your address is banned")
	assert.Equal(t, access.Stats{Banned: 4}, p.guard.Stats())
	assert.Equal(t, 3, p.confirmed)

	p.run(10 * time.Second)
	p.requirePlaying(p.join(red, "192.0.2.1:4", "ann"))
	assert.Empty(t, p.guard.Bans())
}

func TestNobodyResumesFromABannedAddress(t *testing.T) {
	p := newProcess(t, access.Config{})
	r := p.open()
	r.OnBack(func(archenet.Player) { t.Error("the player came back") })
	ann := p.join(r, "192.0.2.1:1", "ann")
	require.NoError(t, p.guard.Ban(access.Ban{Address: "192.0.2.2"}))
	p.move(ann, "192.0.2.2:1")
	p.requireEnded(ann, archenet.ErrRefused, "your address is banned")
}

func TestAPlayerWhoIsBannedWhileAwayLosesTheirPlace(t *testing.T) {
	for _, ban := range []access.Ban{{Account: "ann"}, {Address: "192.0.2.1"}} {
		p := newProcess(t, access.Config{})
		r := p.open()
		r.OnAway(func(archenet.Player) { require.NoError(t, p.guard.Ban(ban)) })
		ann := p.join(r, "192.0.2.1:1", "ann")
		p.move(ann, "192.0.2.2:1")
		assert.Error(t, ann.Err(), ban)
		assert.Empty(t, r.Players(), ban)
	}
}

func TestABanCoversTheAddressesThatItNames(t *testing.T) {
	guard := access.New(access.Config{})
	for _, address := range []string{" 192.0.2.1:7777\n", "198.51.100.9/24", "[2001:db8::1]:5", "2001:db8:1::1/128"} {
		require.NoError(t, guard.Ban(access.Ban{Address: address}))
	}
	for address, want := range map[string]bool{
		"192.0.2.1:1": true, "[::ffff:192.0.2.1]:1": true, "192.0.2.2:1": false, "198.51.100.200": true,
		"[2001:db8::ffff]:1": true, "[2001:db8:0:1::1]:1": false, "2001:db8:1::1": true, "2001:db8:1::2": false,
		"memory:1": false, "": false,
	} {
		_, banned := guard.Banned("", address)
		assert.Equal(t, want, banned, address)
	}
	assert.ErrorContains(t, guard.Ban(access.Ban{Account: "ann", Address: "example.com"}), `Ban.Address is "example.com": give an IP address`)
	assert.ErrorContains(t, guard.Ban(access.Ban{Reason: "spam"}), "neither an Account nor an Address")
	assert.Len(t, guard.Bans(), 4)
}

func TestBansAreStoredLoadedAndLifted(t *testing.T) {
	guard := access.New(access.Config{})
	require.NoError(t, guard.Ban(access.Ban{Account: "ann", Address: "2001:db8::1", Reason: "spam"}))
	stored, err := json.Marshal(guard.Bans())
	require.NoError(t, err)
	assert.JSONEq(t, `[{"account":"ann","reason":"spam"},{"address":"2001:db8::/64","reason":"spam"}]`, string(stored))

	var bans []access.Ban
	require.NoError(t, json.Unmarshal(stored, &bans))
	next := access.New(access.Config{})
	for _, ban := range bans {
		require.NoError(t, next.Ban(ban))
	}
	require.NoError(t, next.Unban(access.Ban{Address: "[2001:db8::2]:5"}))
	assert.Equal(t, []access.Ban{{Account: "ann", Reason: "spam"}}, next.Bans())
}

func FuzzAListedBanCanBeLifted(f *testing.F) {
	f.Add("[fe80::1%eth0]:5")
	f.Add("::ffff:10.0.0.0/104")
	f.Fuzz(func(t *testing.T, address string) {
		guard := access.New(access.Config{})
		if guard.Ban(access.Ban{Address: address}) != nil {
			return
		}
		require.NoError(t, guard.Unban(guard.Bans()[0]))
		require.Empty(t, guard.Bans())
	})
}

func TestABanThatHasExpiredLiftsNoOther(t *testing.T) {
	p := newProcess(t, access.Config{})
	require.NoError(t, p.guard.Ban(access.Ban{Account: "ann"}))
	require.NoError(t, p.guard.Ban(access.Ban{Account: "ann", Until: p.now.Add(-time.Hour)}))
	assert.Equal(t, []access.Ban{{Account: "ann"}}, p.guard.Bans())
}
