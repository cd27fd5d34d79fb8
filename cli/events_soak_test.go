//go:build soak

package cli_test

import "testing"

func TestSoakEventsSurviveKills(t *testing.T) { soakEvents(t, 10_000, 20) }
