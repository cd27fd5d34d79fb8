package redact

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// indexPair is bytes.Index for two bytes. That stops at each first byte, which
// a text may have every few; this tests 32 places at a time.
func indexPair(data []byte, first, second byte) int {
	const block, ones, highs = 32, 0x0101010101010101, 0x8080808080808080
	firsts, seconds := uint64(first)*ones, uint64(second)*ones
	pairs := func(nine []byte) uint64 {
		differs := (binary.LittleEndian.Uint64(nine) ^ firsts) | (binary.LittleEndian.Uint64(nine[1:]) ^ seconds)
		return (differs - ones) &^ differs // the lowest high bit is that of the first zero byte
	}
	rest := data
	for ; len(rest) > block; rest = rest[block:] {
		if (pairs(rest)|pairs(rest[8:])|pairs(rest[16:])|pairs(rest[24:]))&highs != 0 {
			break
		}
	}
	for ; len(rest) > 8; rest = rest[8:] {
		if found := pairs(rest) & highs; found != 0 {
			return len(data) - len(rest) + bits.TrailingZeros64(found)/8
		}
	}
	if i := bytes.Index(rest, []byte{first, second}); i >= 0 {
		return len(data) - len(rest) + i
	}
	return -1
}
