package team

tests: {
	"everyone reads the handbook": {agent: "*", tool: "docs.read_text_file", expect: "allow"}
	"nobody deletes a repository": {agent: "*", tool: "github.delete_repository", expect: "block"}
	"nobody forgets a customer": {agent: "*", tool: "graph.delete_entities", expect: "block"}
	"nobody writes while exploring": {agent: "*", tool: "team.memory_store", lane: "explore", expect: "block"}
	"a merge waits for a person": {agent: "engineer-api", tool: "github.merge_pull_request", expect: "ask"}
	"a reviewer cannot merge": {agent: "reviewer-style", tool: "github.merge_pull_request", expect: "block"}

	"an engineer opens pull requests here": {
		agent: "engineer-web", tool: "github.create_pull_request", arguments: owner: "acme"
		expect: "allow"
	}
	"an engineer opens none elsewhere": {
		agent: "engineer-web", tool: "github.create_pull_request", arguments: owner: "other"
		expect: "block"
	}
	"a writer stays in the drafts": {
		agent: "writer-guides", tool: "docs.write_file", arguments: path: "/etc/hosts"
		expect: "block"
	}
}
