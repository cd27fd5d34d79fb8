package toolbox

import (
	"cmp"
	"context"
	"fmt"

	"duduclaw.dev/duduclaw/runtime/store"
)

// The statuses of a task.
const (
	todo       = "todo"
	inProgress = "in_progress"
	blocked    = "blocked"
	done       = "done"
)

func (t *Toolbox) taskTools() []tool {
	id, details := required("The task's id", nameLength), optional("What is to be done", bodyLength)
	assignee := optional("An agent's name; empty means anyone", nameLength)
	priority := oneOf("A new task has medium", "low", "medium", "high", "urgent")
	status := oneOf("", todo, inProgress, blocked, done)
	return []tool{{
		"tasks_create", "Put a task on the board that all agents share.",
		params{"title": required("One line", lineLength), "description": details, "assigned_to": assignee, "priority": priority}, t.createTask,
	}, {
		"tasks_list", "List the tasks on the board, newest first.",
		params{"status": status, "assigned_to": assignee, "limit": limit(50, 500)},
		func(ctx context.Context, args arguments) (any, error) {
			tasks, err := t.store.Tasks(ctx, args.text("status"), args.text("assigned_to"), args.number("limit")+1)
			return firstOf("tasks", tasks, args.number("limit")), err
		},
	}, {
		"tasks_update", "Change a task that you created or are assigned.",
		params{"task_id": id, "title": optional("One line", lineLength), "description": details, "assigned_to": assignee, "priority": priority, "status": status},
		t.changeTask(t.updateTask),
	}, {
		"tasks_claim", "Take a task that is to do and start on it. Only one agent gets it.", params{"task_id": id}, t.changeTask(t.claimTask),
	}, {
		"tasks_complete", "Mark a task that you created or are assigned as done.",
		params{"task_id": id, "summary": optional("What came of it", bodyLength)},
		t.changeTask(func(task *store.Task, args arguments) error {
			args["status"] = done
			return t.updateTask(task, args)
		}),
	}}
}

func (t *Toolbox) createTask(ctx context.Context, args arguments) (any, error) {
	if err := t.checkAssignee(args); err != nil {
		return nil, err
	}
	return t.store.AddTask(ctx, store.Task{
		Title: args.text("title"), Description: args.text("description"), Priority: cmp.Or(args.text("priority"), "medium"),
		Status: todo, CreatedBy: t.agent, AssignedTo: args.text("assigned_to"),
	})
}

func (t *Toolbox) checkAssignee(args arguments) (err error) {
	if name := args.text("assigned_to"); name != "" {
		_, err = t.findAgent(name)
	}
	return err
}

func (t *Toolbox) changeTask(change func(*store.Task, arguments) error) func(context.Context, arguments) (any, error) {
	return func(ctx context.Context, args arguments) (any, error) {
		if err := t.checkAssignee(args); err != nil {
			return nil, err
		}
		task, err := t.store.ChangeTask(ctx, args.text("task_id"), func(task *store.Task) error { return change(task, args) })
		return task, naming(err, "task", args.text("task_id"), "tasks_list")
	}
}

func (t *Toolbox) updateTask(task *store.Task, args arguments) error {
	if t.agent != task.CreatedBy && t.agent != task.AssignedTo {
		return fmt.Errorf("only the creator or the assignee of task %s may change it", task.ID)
	}
	task.Title = cmp.Or(args.text("title"), task.Title)
	for name, field := range map[string]*string{
		"description": &task.Description, "assigned_to": &task.AssignedTo, "priority": &task.Priority, "status": &task.Status, "summary": &task.Summary,
	} {
		if args[name] != nil {
			*field = args.text(name)
		}
	}
	return nil
}

func (t *Toolbox) claimTask(task *store.Task, _ arguments) error {
	switch {
	case task.AssignedTo != "" && task.AssignedTo != t.agent:
		return fmt.Errorf("task %s belongs to %s", task.ID, task.AssignedTo)
	case task.Status != todo:
		return fmt.Errorf("task %s is %s, and only one that is %s can be claimed", task.ID, task.Status, todo)
	}
	task.AssignedTo, task.Status = t.agent, inProgress
	return nil
}
