package toolbox

import "context"

func (t *Toolbox) memoryTools() []tool {
	return []tool{{
		"memory_store", "Keep a note for later. Only you can find it.",
		params{"content": required("What to remember", bodyLength), "tags": names("Labels to find it by")},
		func(ctx context.Context, args arguments) (any, error) {
			id, err := t.store.AddMemory(ctx, t.agent, args.text("content"), args.list("tags"))
			return object{"id": id, "namespace": t.agent}, err
		},
	}, {
		"memory_search", "Search your notes by their words, best match first.",
		params{"query": required("Words to look for", lineLength), "tags": names("Only notes with one of these tags"), "limit": limit(10, 100)},
		func(ctx context.Context, args arguments) (any, error) {
			found, err := t.store.SearchMemories(ctx, t.agent, args.text("query"), args.list("tags"), args.number("limit"))
			return object{"results": found, "total": len(found)}, err
		},
	}, {
		"memory_read", "Read one of your notes.",
		params{"memory_id": required("The note's id", nameLength)},
		func(ctx context.Context, args arguments) (any, error) {
			memory, err := t.store.Memory(ctx, t.agent, args.text("memory_id"))
			return memory, naming(err, "note", args.text("memory_id"), "memory_search")
		},
	}}
}
