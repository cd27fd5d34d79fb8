package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Memory is a note that only its agent can find.
type Memory struct {
	ID        string         `json:"id"`
	Agent     string         `json:"namespace"`
	Content   string         `json:"content"`
	Tags      jsontext.Value `json:"tags"`
	CreatedAt time.Time      `json:"created_at"`
}

const memoryColumns = `id, agent, content, tags, created_at`

func memoryFields(m *Memory) []any {
	return []any{&m.ID, &m.Agent, &m.Content, (*[]byte)(&m.Tags), (*micros)(&m.CreatedAt)}
}

func memoryScope(agent string) string { return "memory/" + agent }

// tagTerm is a term that no text yields.
func tagTerm(tag string) string { return "#" + tag }

// AddMemory keeps a note and returns its id.
func (s *Store) AddMemory(ctx context.Context, agent, content string, tags []string) (string, error) {
	tagList, err := json.Marshal(tags)
	if err != nil {
		return "", err
	}
	id, indexed := NewID(), terms(content+" "+strings.Join(tags, " "), true)
	for _, tag := range tags {
		indexed = append(indexed, tagTerm(tag))
	}
	return id, s.Transact(ctx, func(tx *Tx) error {
		if _, err := tx.exec(ctx, `INSERT INTO memories VALUES ($1, $2, $3, $4, $5)`, id, agent, content, string(tagList), micros(time.Now())); err != nil {
			return err
		}
		return tx.index(ctx, memoryScope(agent), id, indexed)
	})
}

// Memory returns one of an agent's notes, or ErrNotFound.
func (s *Store) Memory(ctx context.Context, agent, id string) (Memory, error) {
	return queryOne(ctx, s, memoryFields, `SELECT `+memoryColumns+` FROM memories WHERE agent = $1 AND id = $2`, agent, id)
}

// SearchMemories finds an agent's notes, best first. With tags, a note must have one of them.
func (s *Store) SearchMemories(ctx context.Context, agent, query string, tags []string, limit int) ([]Memory, error) {
	statement, args := matches(memoryScope(agent), query)
	statement += `SELECT ` + memoryColumns + ` FROM matches JOIN memories ON id = document`
	if len(tags) > 0 {
		statement += ` WHERE id IN (SELECT document FROM search_terms WHERE scope = $1 AND term IN (` + placeholders(len(args)+1, len(tags)) + `))`
		for _, tag := range tags {
			args = append(args, tagTerm(tag))
		}
	}
	return queryAll(ctx, s, memoryFields, statement+fmt.Sprintf(` ORDER BY score DESC, created_at DESC LIMIT %d`, limit), args...)
}
