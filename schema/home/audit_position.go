package home

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
)

// An AuditPosition says how far each file of the log has been read. It knows a
// file by its first line, so it outlasts rotation and a log that was deleted.
type AuditPosition map[string]int64

// AuditEnd is the position after every record so far.
func (h *Home) AuditEnd() (AuditPosition, error) {
	return h.advance(nil, func(file *auditFile) error {
		file.offset = file.info.Size()
		return nil
	})
}

// AuditAfter returns up to limit records that follow a position, and the position after them.
func (h *Home) AuditAfter(ctx context.Context, position AuditPosition, limit int) (records []AuditRecord, next AuditPosition, err error) {
	full := errors.New("full")
	next, err = h.advance(position, func(file *auditFile) error {
		if len(records) == limit {
			return nil
		}
		err := file.readOn(ctx, AuditFilter{}.selector(), func(record AuditRecord) error {
			if records = append(records, record); len(records) == limit {
				return full
			}
			return nil
		})
		if errors.Is(err, full) {
			return nil
		}
		return err
	})
	return records, next, err
}

// advance has read move the offset of each file that has grown, oldest first.
func (h *Home) advance(position AuditPosition, read func(*auditFile) error) (AuditPosition, error) {
	r := &auditReader{path: h.AuditPath()}
	defer func() { r.drop(len(r.files)) }()
	if err := r.openNewFiles(); err != nil {
		return nil, err
	}
	names, newest := make([]string, len(r.files)), map[string]*auditFile{}
	for i, file := range r.files {
		first, err := bufio.NewReader(file).ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			continue
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		names[i] = fmt.Sprintf("%.12x", sha256.Sum256(first))
		newest[names[i]] = file
	}
	next := AuditPosition{}
	for i, file := range r.files {
		if newest[names[i]] != file {
			continue // it has no whole line, or is a copy of a later file
		}
		if file.offset = position[names[i]]; file.offset != file.info.Size() {
			if err := read(file); err != nil {
				return nil, err
			}
		}
		next[names[i]] = file.offset
	}
	return next, nil
}
