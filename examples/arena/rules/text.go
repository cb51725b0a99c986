package rules

import "github.com/rivo/uniseg"

// MaxNameBytes is the longest [Name]. It is also the most that archenet carries of one.
const MaxNameBytes = 64

// TextLimit is how long a text may be. Characters are what a reader would count, which Unicode calls grapheme
// clusters: "é" and a flag are each one, however they are encoded. Since one may be of any size, Bytes caps the UTF-8.
type TextLimit struct {
	Characters, Bytes int
}

// The limits of a [Name] and of a [Say]. The server, the window and the page's fields all cut to them.
var (
	NameLimit = TextLimit{Characters: 20, Bytes: MaxNameBytes}
	ChatLimit = TextLimit{Characters: 120, Bytes: 480}
)

// Cut returns as many whole characters from the start of text as the limit allows.
func (l TextLimit) Cut(text string) string {
	end, characters := 0, uniseg.NewGraphemes(text)
	for count := 0; count < l.Characters && characters.Next(); count++ {
		_, next := characters.Positions()
		if next > l.Bytes {
			break
		}
		end = next
	}
	return text[:end]
}

// CutBefore returns as many whole characters from the start of text as the limit allows in front of rest.
// A field cuts what is before its caret with it, so that typing never pushes out what follows.
func (l TextLimit) CutBefore(text, rest string) string {
	end := 0
	for characters := uniseg.NewGraphemes(text); characters.Next(); {
		_, next := characters.Positions()
		if whole := text[:next] + rest; l.Cut(whole) != whole {
			break
		}
		end = next
	}
	return text[:end]
}
