//go:build !linux

package home

import "errors"

func syncFileSystems([]string) error { return errors.ErrUnsupported }
