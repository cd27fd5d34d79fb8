package wire

import "bytes"

// OnOneLine blanks line breaks, which in JSON are only ever white space, but
// end a message on a pipe or an event stream. A lone carriage return counts.
func OnOneLine(data []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(data, lineBreak) {
			data = bytes.ReplaceAll(data, lineBreak, []byte(" "))
		}
	}
	return data
}
