package oauth

import (
	"strconv"
	"testing"
)

func TestScopesAreBounded(t *testing.T) {
	var scopes []string
	for i := range 10_000 {
		scopes = append(scopes, strconv.Itoa(i))
	}
	if kept := union(scopes); len(kept) != 256 {
		t.Errorf("kept %d scopes", len(kept))
	}
}
