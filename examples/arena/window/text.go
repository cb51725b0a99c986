//go:build !js

package window

import (
	"fmt"
	"hash/crc32"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/sfnt"
	"golang.org/x/text/unicode/norm"
)

// font says which letters can be drawn. It is part of the program, so parsing it cannot fail.
var font, _ = sfnt.Parse(goregular.TTF)

func fontHas(text string) bool {
	return !strings.ContainsFunc(text, func(letter rune) bool {
		glyph, err := font.GlyphIndex(nil, letter)
		return err != nil || glyph == 0
	})
}

// legible replaces each character that the font lacks with its base letter, as "ễ" with "e", or else with "?".
func legible(text string) string {
	var drawn strings.Builder
	for characters := uniseg.NewGraphemes(norm.NFC.String(text)); characters.Next(); {
		base, _ := utf8.DecodeRuneInString(norm.NFD.String(characters.Str()))
		switch {
		case fontHas(characters.Str()):
			drawn.WriteString(characters.Str())
		case fontHas(string(base)):
			drawn.WriteRune(base)
		default:
			drawn.WriteByte('?')
		}
	}
	return drawn.String()
}

// legibleName is like legible, but a name that loses something gets a tag from its hash: "さくら" and "たろう" are
// both "???" after different tags. The tag is first, so that it is still there when a name is cut short.
func legibleName(name string) string {
	if fontHas(name) {
		return name
	}
	return fmt.Sprintf("#%05x %s", crc32.ChecksumIEEE([]byte(name))>>12, legible(name))
}

// legibleNotice is for the server's notices, which are a name and one word, as in "さくら joined", or have no name.
func legibleNotice(notice string) string {
	space := max(0, strings.LastIndexByte(notice, ' '))
	return legibleName(notice[:space]) + legible(notice[space:])
}

// wrap breaks text into rows that fit, at a space where it can.
func wrap(text string, fits func(row string) bool) (rows []string) {
	for !fits(text) {
		letters := []rune(text)
		count := sort.Search(len(letters), func(last int) bool { return !fits(string(letters[:last+1])) })
		row := string(letters[:max(1, count)])
		if space := strings.LastIndexByte(row, ' '); space > 0 {
			row = row[:space+1]
		}
		rows, text = append(rows, row), text[len(row):]
	}
	return append(rows, text)
}
