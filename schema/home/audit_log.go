package home

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	auditFileSize  = 32 << 20 // the size at which the log is rotated
	auditFilesKept = 10
	// auditRecheck is how long a writer trusts that its file is still the log.
	auditRecheck = time.Millisecond
)

// An AuditLog appends to a home's audit log, beside any other process: each
// line is one write to a file that was opened for appending.
type AuditLog struct {
	path     string
	fileSize int64

	mu         sync.Mutex
	file       *os.File
	opened     os.FileInfo
	checked    time.Time
	nextRotate time.Time
	line       []byte
}

// AuditLog returns a writer for the audit log, which opens it on first use.
func (h *Home) AuditLog() *AuditLog { return &AuditLog{path: h.AuditPath(), fileSize: auditFileSize} }

// Record appends one line.
func (l *AuditLog) Record(record AuditRecord) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	record.Time = now.UTC()
	l.line = record.AppendLine(l.line[:0])
	return l.write(now, l.line)
}

// write appends whole lines. The lock is held.
func (l *AuditLog) write(now time.Time, lines []byte) error {
	if l.file == nil || now.Sub(l.checked) >= auditRecheck {
		if err := l.reopen(now); err != nil {
			return fmt.Errorf("cannot open the audit log: %w", err)
		}
		l.checked = now
	}
	_, err := l.file.Write(lines)
	return err
}

// reopen makes sure that the open file is the log, and is not full.
func (l *AuditLog) reopen(now time.Time) error {
	current, err := os.Stat(l.path)
	if err == nil && current.Size() >= l.fileSize && now.After(l.nextRotate) {
		_ = l.closeFile() // Windows renames no open file
		if l.rotate() != nil {
			l.nextRotate = now.Add(time.Second) // a log that is too long is better than none
		}
	}
	if err == nil && l.file != nil && os.SameFile(current, l.opened) {
		return nil
	}
	if err := errors.Join(l.closeFile(), os.MkdirAll(filepath.Dir(l.path), DirMode)); err != nil {
		return err
	}
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, FileMode); err != nil {
		return err
	}
	l.opened, err = l.file.Stat()
	return err
}

// rotate gives a full log the next number, unless another process is at it or has done so.
func (l *AuditLog) rotate() error {
	lock := flock.New(l.path+".lock", flock.SetPermissions(FileMode))
	defer lock.Close()
	if locked, err := lock.TryLock(); !locked {
		return err
	}
	if current, err := os.Stat(l.path); err != nil || current.Size() < l.fileSize {
		return err
	}
	numbers, err := rotatedNumbers(l.path)
	if err != nil {
		return err
	}
	next := slices.Max(append(numbers, 0)) + 1
	if err := os.Rename(l.path, rotatedPath(l.path, next)); err != nil {
		return err
	}
	for _, number := range numbers {
		if number <= next-auditFilesKept {
			err = errors.Join(err, os.Remove(rotatedPath(l.path, number)))
		}
	}
	return err
}

func rotatedPath(path string, number int) string { return path + "." + strconv.Itoa(number) }

// rotatedNumbers lists the rotated logs, oldest first.
func rotatedNumbers(path string) ([]int, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	var numbers []int
	for _, entry := range entries {
		suffix, isLog := strings.CutPrefix(entry.Name(), filepath.Base(path)+".")
		if number, err := strconv.Atoi(suffix); isLog && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (l *AuditLog) closeFile() error {
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// Close releases the file.
func (l *AuditLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closeFile()
}
