package lobby

import (
	"crypto/rand"
	"strings"
)

const (
	// codeLetters has 32 characters, and none of the letters that are read as a digit.
	codeLetters = "0123456789abcdefghjkmnpqrstvwxyz"
	codeLength  = 8
	// privatePrefix marks a private room in its name, which is all that every lobby knows of it.
	privatePrefix = "p-"
)

// newCode returns a name that cannot be guessed. With 40 random bits, lobbies need not agree on which are taken.
func newCode(isPrivate bool) string {
	code := make([]byte, codeLength)
	rand.Read(code)
	for i, random := range code {
		code[i] = codeLetters[int(random)%len(codeLetters)]
	}
	if isPrivate {
		return privatePrefix + string(code)
	}
	return string(code)
}

func isPrivate(room string) bool { return strings.HasPrefix(room, privatePrefix) }

var lookalikes = strings.NewReplacer("o", "0", "i", "1", "l", "1")

// asCode returns the code that was meant by one that a person has typed.
func asCode(typed string) string { return lookalikes.Replace(strings.ToLower(typed)) }
