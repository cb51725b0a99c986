// Package pasted cleans up addresses that people have copied from a chat, a page or a file.
package pasted

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Trim removes what surrounds text: white space, invisible characters such as a byte order mark, and pairs of
// quotes, backticks or angle brackets.
func Trim(text string) string {
	for {
		text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
		first, firstSize := utf8.DecodeRuneInString(text)
		last, lastSize := utf8.DecodeLastRuneInString(text[firstSize:])
		paired := isQuote(first) && isQuote(last) || first == '<' && last == '>'
		if !paired {
			return text
		}
		text = text[firstSize : len(text)-lastSize]
	}
}

func isQuote(r rune) bool { return r == '`' || unicode.Is(unicode.Quotation_Mark, r) }

// Check returns an error that names the first character of text that is not allowed, which people may be unable to see.
func Check(text string, allowed func(rune) bool) error {
	for _, r := range text {
		switch {
		case allowed(r):
		case r == ' ':
			return errors.New("it has a space in it")
		case r == '\n' || r == '\r':
			return errors.New("it has a line break in it")
		case isQuote(r):
			return fmt.Errorf("it has a stray quote, %c", r)
		default:
			return fmt.Errorf("it has the character %#U in it", r)
		}
	}
	return nil
}
