package toolbox

import (
	"context"
	"errors"
	"io/fs"
)

func (t *Toolbox) wikiTools() []tool {
	path := required(`The page's path, such as "runbooks/deploy.md"`, nameLength)
	return []tool{{
		"wiki_ls", "List the pages of the wiki that all agents share, by path.",
		params{"after": optional("Start after this path, to get more", nameLength), "limit": limit(200, 1000)},
		func(ctx context.Context, args arguments) (any, error) {
			pages, err := t.store.Pages(ctx, args.text("after"), args.number("limit")+1)
			return firstOf("pages", pages, args.number("limit")), err
		},
	}, {
		"wiki_read", "Read a page of the shared wiki.", params{"page_path": path},
		func(ctx context.Context, args arguments) (any, error) {
			page, err := t.store.Page(ctx, args.text("page_path"))
			return page, naming(err, "page", args.text("page_path"), "wiki_ls")
		},
	}, {
		"wiki_search", "Search the shared wiki, best match first. Each result has the start of its page.",
		params{"query": required("Words to look for", lineLength), "limit": limit(10, 100)},
		func(ctx context.Context, args arguments) (any, error) {
			found, err := t.store.SearchPages(ctx, args.text("query"), args.number("limit"))
			return object{"results": found, "total": len(found)}, err
		},
	}, {
		"wiki_write", "Create or replace a page of the wiki. Every agent can read it.",
		params{"page_path": path, "content": required("The whole page, in Markdown", bodyLength), "scope": oneOf("Every page is shared", "shared")},
		func(ctx context.Context, args arguments) (any, error) {
			path := args.text("page_path")
			// One spelling for each page, so that a rule about a path cannot be dodged.
			if !fs.ValidPath(path) || path == "." {
				return nil, errors.New(`page_path must be relative, with no empty, "." or ".." part`)
			}
			return object{"written": path}, t.store.WritePage(ctx, path, args.text("content"), t.agent)
		},
	}, {
		"shared_wiki_delete", "Delete a page of the shared wiki for good.", params{"page_path": path},
		func(ctx context.Context, args arguments) (any, error) {
			path := args.text("page_path")
			return object{"deleted": path}, naming(t.store.DeletePage(ctx, path), "page", path, "wiki_ls")
		},
	}}
}

// firstOf returns at most limit items, and says whether there were more.
func firstOf[T any](name string, items []T, limit int) object {
	return object{name: items[:min(limit, len(items))], "more": len(items) > limit}
}
