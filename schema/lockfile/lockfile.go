// Package lockfile is the format of duduclaw.lock, which pins the tools of each server.
package lockfile

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Name is the lock file's name in the config directory.
const Name = "duduclaw.lock"

// A File pins the tools of each server.
type File struct {
	Version int              `json:"version"`
	Servers map[string]Tools `json:"servers"`
}

// Tools are the tools of one server, by name.
type Tools map[string]Tool

// A Tool is what is kept of a tool's definition.
type Tool struct {
	Annotations policy.Hints `json:"annotations,omitzero"`
	Digest      string       `json:"digest"`
}

// HintsOf reads the hints from one element of a tools/list result.
func HintsOf(definition []byte) policy.Hints {
	annotations := rawjson.Get(definition, "annotations")
	return policy.Hints{
		ReadOnly:    rawjson.IsTrue(annotations, "readOnlyHint"),
		Destructive: rawjson.IsTrue(annotations, "destructiveHint"),
	}
}

// Digest identifies a whole definition, however it is ordered or spaced.
func Digest(definition []byte) (string, error) {
	canonical := jsontext.Value(slices.Clone(definition))
	if err := canonical.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil {
		return "", fmt.Errorf("the tool's definition is not sound JSON: %w", err)
	}
	sum := sha256.Sum256(canonical)
	return "sha256:" + hex.EncodeToString(sum[:]), nil
}

// Check says how a listed tool stands with the lock. Its annotations must match
// too, since tests and permission diffs go by those in the file.
func (t Tools) Check(name string, listed Tool) policy.Pin {
	switch locked, ok := t[name]; {
	case !ok:
		return policy.PinMissing
	case listed.Digest == "" || locked != listed:
		return policy.PinChanged
	default:
		return policy.PinHolds
	}
}
