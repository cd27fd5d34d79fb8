package cli_test

import (
	"fmt"
	"testing"
)

func TestConsoleBoundsOpenRequests(t *testing.T) {
	s := consoleScene(t, "")
	const request = `{"name": "com.example/notes", "agent_id": "nova", "server_name": "notes%d", "env": {"NOTES_KEY": "notes-key-5e2b"}}`
	for i := range 20 {
		s.Want("support", "mcp.registry_install", fmt.Sprintf(request, i), `"status":"requested"`)
	}
	s.Want("support", "mcp.registry_install", fmt.Sprintf(request, 20), "20 of your requests are waiting")
}
