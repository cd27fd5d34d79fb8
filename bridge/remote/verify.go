package remote

import (
	"encoding/base64"
	"net/http"
	"strings"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// CheckMirrored is for a server of the newer era. It refuses a request whose
// Mcp-Method or Mcp-Name header is not what its body says.
func CheckMirrored(header http.Header, request *wire.Message) error {
	if values := header.Values(headerMethod); len(values) != 1 || values[0] != request.Method {
		return mismatch(headerMethod)
	}
	if about, named := subjectOf(request); named {
		if name, ok := decodeHeader(header.Values(headerName)); !ok || name != about.name {
			return mismatch(headerName)
		}
	}
	return nil
}

// CheckMirroredParams is CheckMirrored for the arguments that inputSchema
// annotates. A schema whose annotations are invalid binds no client.
func CheckMirroredParams(header http.Header, request *wire.Message, inputSchema []byte) error {
	params, err := annotatedParams(inputSchema)
	if err != nil {
		params = nil
	}
	for _, param := range params {
		name := headerParamPrefix + param.header
		argument := param.in(request)
		want, expected := primitiveText(argument)
		if !expected && header.Values(name) == nil {
			continue
		}
		got, ok := decodeHeader(header.Values(name))
		if _, isText := rawjson.Text(argument); ok && !isText && !strings.HasPrefix(got, `"`) {
			got, ok = primitiveText([]byte(got)) // 42.0 is 42
		}
		if !ok || !expected || got != want {
			return mismatch(name)
		}
	}
	return nil
}

func mismatch(header string) error {
	return &wire.Error{Code: wire.CodeHeaderMismatch, Message: "the " + header + " header does not match the body; send it once, with the body's value"}
}

// decodeHeader undoes encodeHeader for a header that was sent exactly once.
func decodeHeader(values []string) (text string, ok bool) {
	if len(values) != 1 {
		return "", false
	}
	inner, opened := strings.CutPrefix(values[0], base64Opening)
	if inner, closed := strings.CutSuffix(inner, base64Closing); opened && closed {
		decoded, err := base64.StdEncoding.Strict().DecodeString(inner)
		return string(decoded), err == nil
	}
	return values[0], schema.CheckHeaderValue(strings.ReplaceAll(values[0], "\t", " ")) == nil
}
