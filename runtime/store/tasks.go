package store

import (
	"context"
	"time"
)

// A Task is an entry on the board that all agents share.
type Task struct {
	ID          string    `json:"id"`
	Title       string    `json:"title"`
	Description string    `json:"description,omitzero"`
	Priority    string    `json:"priority"`
	Status      string    `json:"status"`
	CreatedBy   string    `json:"created_by"`
	AssignedTo  string    `json:"assigned_to,omitzero"`
	Summary     string    `json:"summary,omitzero"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

const taskColumns = `id, title, description, priority, status, created_by, assigned_to, summary, created_at, updated_at`

func taskFields(t *Task) []any {
	return []any{&t.ID, &t.Title, &t.Description, &t.Priority, &t.Status, &t.CreatedBy, &t.AssignedTo, &t.Summary,
		(*micros)(&t.CreatedAt), (*micros)(&t.UpdatedAt)}
}

// AddTask keeps a new task, and returns it with its id and times.
func (s *Store) AddTask(ctx context.Context, task Task) (Task, error) {
	now := time.Now().UTC().Truncate(time.Microsecond)
	task.ID, task.CreatedAt, task.UpdatedAt = NewID(), now, now
	fields := taskFields(&task)
	_, err := s.exec(ctx, `INSERT INTO tasks (`+taskColumns+`) VALUES (`+placeholders(1, len(fields))+`)`, fields...)
	return task, err
}

// Tasks lists tasks, newest first. An empty status or assignee selects all.
func (s *Store) Tasks(ctx context.Context, status, assignee string, limit int) ([]Task, error) {
	var picked criteria
	picked.equal("status", status)
	picked.equal("assigned_to", assignee)
	return queryAll(ctx, s, taskFields, `SELECT `+taskColumns+` FROM tasks`+picked.where()+` ORDER BY created_at DESC`+rowLimit(limit), picked.args...)
}

// CountTasks counts an assignee's tasks that have a status.
func (s *Store) CountTasks(ctx context.Context, status, assignee string) (int, error) {
	return queryOne(ctx, s, column[int], `SELECT count(*) FROM tasks WHERE status = $1 AND assigned_to = $2`, status, assignee)
}

// ChangeTask lets change edit a task while nobody else does.
func (s *Store) ChangeTask(ctx context.Context, id string, change func(*Task) error) (task Task, err error) {
	err = s.Transact(ctx, func(tx *Tx) (err error) {
		if err := tx.Serialize(ctx, "task/"+id); err != nil {
			return err
		}
		if task, err = queryOne(ctx, tx, taskFields, `SELECT `+taskColumns+` FROM tasks WHERE id = $1`, id); err != nil {
			return err
		}
		if err := change(&task); err != nil {
			return err
		}
		task.UpdatedAt = time.Now().UTC().Truncate(time.Microsecond)
		fields := taskFields(&task)
		_, err = tx.exec(ctx, `UPDATE tasks SET (`+taskColumns+`) = (`+placeholders(1, len(fields))+`) WHERE id = $1`, fields...)
		return err
	})
	return task, err
}
