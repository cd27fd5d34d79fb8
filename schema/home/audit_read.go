package home

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/sleep"
)

// An AuditFilter selects records. The zero filter selects all.
type AuditFilter struct {
	Like  AuditRecord // each text field that is set must be equal
	Since time.Time
	Limit int // keep only the newest; 0 keeps all
}

// Members lists the JSON members that a line must contain to be selected.
func (f AuditFilter) Members() (members [][]byte) {
	for _, field := range f.Like.Fields() {
		if field.Value != "" {
			members = append(members, field.appendTo(nil)[1:])
		}
	}
	return members
}

// selector returns a function that decodes a line if the filter selects it.
func (f AuditFilter) selector() func(line []byte) (AuditRecord, bool) {
	members := f.Members()
	return func(line []byte) (record AuditRecord, selected bool) {
		lacks := func(member []byte) bool { return !bytes.Contains(line, member) }
		if slices.ContainsFunc(members, lacks) {
			return record, false
		}
		// After a write that a full disk cut short, the next shares its line.
		if !bytes.HasPrefix(line, []byte(lineStart)) || bytes.Contains(line[1:], []byte(lineStart)) {
			if line = line[max(0, bytes.LastIndex(line, []byte(lineStart))):]; slices.ContainsFunc(members, lacks) {
				return record, false
			}
		}
		if !f.Since.IsZero() && writtenBefore(line, f.Since) {
			return record, false
		}
		return decodeAudit(line, f.Since)
	}
}

// writtenBefore reads only a line's time, which costs a small part of decoding it.
func writtenBefore(line []byte, since time.Time) bool {
	stamp, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte(lineStart)), []byte(`"`))
	var written time.Time
	return written.UnmarshalText(stamp) == nil && written.Before(since)
}

func decodeAudit(line []byte, since time.Time) (record AuditRecord, selected bool) {
	err := json.Unmarshal(line, &record)
	return record, err == nil && !record.Time.Before(since)
}

// ReadAudit calls visit with the selected records, oldest first. With follow, it
// goes on with new ones, whatever the limit, until ctx ends.
func (h *Home) ReadAudit(ctx context.Context, filter AuditFilter, follow bool, visit func(AuditRecord) error) error {
	r := &auditReader{path: h.AuditPath(), pick: filter.selector()}
	defer func() { r.drop(len(r.files)) }()
	if err := r.openNewFiles(); err != nil {
		return err
	}
	const clockSlack = time.Minute // a file server stamps files by its own clock
	for len(r.files) > 1 && r.files[0].info.ModTime().Add(clockSlack).Before(filter.Since) {
		r.drop(1)
	}
	if filter.Limit > 0 {
		if err := r.skipToLast(filter.Limit); err != nil {
			return err
		}
	}
	for {
		for _, file := range r.files {
			if err := file.readOn(ctx, r.pick, visit); err != nil {
				return err
			}
		}
		if !follow {
			return nil
		}
		r.drop(len(r.files) - 2) // a slow writer may still add to the one before the last
		if !sleep.For(ctx, 100*time.Millisecond) {
			return nil
		}
		if err := r.openNewFiles(); err != nil {
			return err
		}
	}
}

// An auditReader holds its files open, so that rotation cannot take them from it.
type auditReader struct {
	path   string
	pick   func(line []byte) (AuditRecord, bool)
	files  []*auditFile // oldest first
	number int          // of the newest rotated file that it has met
}

type auditFile struct {
	*os.File
	info   fs.FileInfo
	offset int64 // where the next line starts
}

func (r *auditReader) openNewFiles() error {
	numbers, err := rotatedNumbers(r.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, number := range numbers {
		if number > r.number {
			if err := r.open(rotatedPath(r.path, number)); err != nil {
				return err
			}
			r.number = number
		}
	}
	known := len(r.files)
	if err := r.open(r.path); err != nil {
		return err
	}
	if _, err := os.Stat(rotatedPath(r.path, r.number+1)); err == nil { // rotated meanwhile, and that file comes first
		for _, file := range r.files[known:] {
			file.Close()
		}
		r.files = r.files[:known]
		return r.openNewFiles()
	}
	return nil
}

func (r *auditReader) open(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || slices.ContainsFunc(r.files, func(f *auditFile) bool { return os.SameFile(f.info, info) }) {
		return errors.Join(err, file.Close())
	}
	r.files = append(r.files, &auditFile{File: file, info: info})
	return nil
}

// drop closes the oldest files.
func (r *auditReader) drop(count int) {
	for ; count > 0; count-- {
		r.files[0].Close()
		r.files = r.files[1:]
	}
}

// skipToLast reads backwards until count selected records lie ahead, or else all of them.
func (r *auditReader) skipToLast(count int) error {
	first, from := -1, int64(0)
	for i := len(r.files) - 1; i >= 0 && count > 0; i-- {
		err := r.files[i].readBackwards(func(line []byte, offset int64) bool {
			_, selected := r.pick(line)
			if selected {
				count--
			}
			if selected || first < 0 { // the last line may not be whole yet
				first, from = i, offset
			}
			return count > 0
		})
		if err != nil {
			return err
		}
	}
	if first >= 0 {
		r.files[first].offset = from
		r.drop(first)
	}
	return nil
}

// readBackwards visits lines from the last, until visit returns false.
func (f *auditFile) readBackwards(visit func(line []byte, offset int64) bool) error {
	buffer := make([]byte, 256<<10) // longer than any line of ours
	for end := f.info.Size(); end > 0; {
		start := max(0, end-int64(len(buffer)))
		n, err := f.ReadAt(buffer[:end-start], start)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		block := buffer[:n]
		for len(block) > 0 {
			from := bytes.LastIndexByte(block[:len(block)-1], '\n') + 1
			if from == 0 && start > 0 && len(block) < n {
				break // this line starts in the block before
			}
			if !visit(block[from:], start+int64(from)) {
				return nil
			}
			block = block[:from]
		}
		end = start + int64(len(block))
	}
	return nil
}

// readOn visits the whole lines that it has not yet read.
func (f *auditFile) readOn(ctx context.Context, pick func([]byte) (AuditRecord, bool), visit func(AuditRecord) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	} else if info.Size() < f.offset { // someone emptied it
		f.offset = 0
	}
	lines := bufio.NewReaderSize(io.NewSectionReader(f, f.offset, info.Size()-f.offset), 128<<10)
	for ctx.Err() == nil {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		f.offset += int64(len(line))
		if record, selected := pick(line); selected {
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}
