//go:build soak

package cli_test

import "testing"

func TestSoakRefreshKills(t *testing.T) { refreshSurvivesKills(t, 500) }
