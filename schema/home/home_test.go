package home_test

import (
	"path/filepath"
	"testing"

	"duduclaw.dev/duduclaw/schema/home"
)

func TestLocateExpandsATilde(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	t.Setenv(home.EnvHome, "")
	for dir, want := range map[string]string{"": ".duduclaw", "~/work/home": "work/home"} {
		if h, err := home.Locate(dir); err != nil || h.Dir() != filepath.Join(user, want) {
			t.Errorf("%q gave %+v, %v", dir, h, err)
		}
	}
}
