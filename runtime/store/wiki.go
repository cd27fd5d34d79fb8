package store

import (
	"context"
	"fmt"
	"time"
)

// A Page is a page of the wiki that all agents share.
type Page struct {
	Path      string    `json:"page_path"`
	Content   string    `json:"content,omitzero"`
	UpdatedBy string    `json:"updated_by"`
	UpdatedAt time.Time `json:"updated_at"`
}

func pageFields(p *Page) []any {
	return []any{&p.Path, &p.Content, &p.UpdatedBy, (*micros)(&p.UpdatedAt)}
}

// WritePage creates or replaces a page.
func (s *Store) WritePage(ctx context.Context, path, content, agent string) error {
	indexed := terms(path+" "+content, true)
	return s.Transact(ctx, func(tx *Tx) error {
		if _, err := tx.deletePage(ctx, path); err != nil {
			return err
		}
		if _, err := tx.exec(ctx, `INSERT INTO wiki_pages VALUES ($1, $2, $3, $4)`, path, content, agent, micros(time.Now())); err != nil {
			return err
		}
		return tx.index(ctx, "wiki", path, indexed)
	})
}

// DeletePage removes a page, or returns ErrNotFound.
func (s *Store) DeletePage(ctx context.Context, path string) error {
	return s.Transact(ctx, func(tx *Tx) error {
		rows, err := tx.deletePage(ctx, path)
		if err == nil && rows == 0 {
			return ErrNotFound
		}
		return err
	})
}

func (tx *Tx) deletePage(ctx context.Context, path string) (int64, error) {
	if err := tx.Serialize(ctx, "wiki/"+path); err != nil {
		return 0, err
	}
	if _, err := tx.exec(ctx, `DELETE FROM search_terms WHERE scope = 'wiki' AND document = $1`, path); err != nil {
		return 0, err
	}
	return tx.exec(ctx, `DELETE FROM wiki_pages WHERE path = $1`, path)
}

// Page returns one page, or ErrNotFound.
func (s *Store) Page(ctx context.Context, path string) (Page, error) {
	return queryOne(ctx, s, pageFields, `SELECT path, content, updated_by, updated_at FROM wiki_pages WHERE path = $1`, path)
}

// Pages lists, without their content, the pages whose path sorts after the given one.
func (s *Store) Pages(ctx context.Context, after string, limit int) ([]Page, error) {
	return queryAll(ctx, s, pageFields, `SELECT path, '', updated_by, updated_at FROM wiki_pages WHERE path > $1 ORDER BY path LIMIT $2`, after, limit)
}

// SearchPages finds pages, best first, with only the start of their content.
func (s *Store) SearchPages(ctx context.Context, query string, limit int) ([]Page, error) {
	with, args := matches("wiki", query)
	return queryAll(ctx, s, pageFields, with+fmt.Sprintf(`SELECT path, substr(content, 1, 300), updated_by, updated_at
		FROM matches JOIN wiki_pages ON path = document ORDER BY score DESC, updated_at DESC LIMIT %d`, limit), args...)
}
