package admission

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
)

// Profile is a value of the game's own about a player.
type Profile struct {
	// Value is nil until a profile that was saved is first read.
	Value any
	Saved []byte
}

// savedProfile is a profile's JSON in a save. Almost any struct takes any JSON, so the type's name is kept too.
type savedProfile[T any] struct {
	Type  string
	Value T
}

var packageName = regexp.MustCompile(`[\w./-]+\.`)

// nameOf leaves out packages, so that a type may move.
func nameOf(t reflect.Type) string { return packageName.ReplaceAllString(t.String(), "") }

// Read returns the profile, if it is a T.
func Read[T any](p *Profile) (T, bool) {
	var saved savedProfile[T]
	if p.Value == nil && len(p.Saved) > 0 && json.Unmarshal(p.Saved, &saved) == nil && saved.Type == nameOf(reflect.TypeFor[T]()) {
		p.Value = saved.Value
	}
	value, isT := p.Value.(T)
	return value, isT
}

// Encode returns what a save holds.
func (p Profile) Encode() ([]byte, error) {
	if p.Value == nil {
		return p.Saved, nil
	}
	saved, err := json.Marshal(savedProfile[any]{nameOf(reflect.TypeOf(p.Value)), p.Value})
	if err != nil {
		return nil, fmt.Errorf("a player's profile, a %T, must be fit for encoding/json: %w", p.Value, err)
	}
	return saved, nil
}
