package stdio

import (
	"errors"
	"os/exec"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"

	"duduclaw.dev/duduclaw/schema/batch"
)

// A family is a server and whatever it starts: a job, which Windows ends when
// our handle to it closes, however we die.
type family struct{ kill func() }

func startFamily(cmd *exec.Cmd) (*family, error) {
	if err := batch.Wrap(cmd); err != nil {
		return nil, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	f := &family{sync.OnceFunc(func() { _ = windows.CloseHandle(job) })}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		f.kill()
		return nil, err
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) { assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	if err = errors.Join(err, assignErr); err != nil {
		f.kill()
		return nil, errors.Join(err, cmd.Process.Kill())
	}
	return f, nil
}

// terminate has no gentler way than kill.
func (f *family) terminate() { f.kill() }
