//go:build soak

package cli_test

import "testing"

func TestSoakApplyKills(t *testing.T) { applySurvivesKills(t, 500) }

func TestSoakRekeyKills(t *testing.T) { secretRekeySurvivesKills(t, 500) }
