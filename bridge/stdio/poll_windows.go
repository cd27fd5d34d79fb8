package stdio

import "os"

// pollable leaves the file as it is: Windows cannot poll an inherited pipe.
func pollable(file *os.File) (polled *os.File, restore func()) { return file, func() {} }
