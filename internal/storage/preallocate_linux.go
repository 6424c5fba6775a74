package storage

import (
	"os"
	"syscall"
)

// keepSize is FALLOC_FL_KEEP_SIZE.
const keepSize = 0x1

// allocateAhead preallocates disk blocks for a file without changing its size, if the file system supports that.
func allocateAhead(path string, offset, length int64) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	_ = syscall.Fallocate(int(file.Fd()), keepSize, offset, length)
	_ = file.Close()
}
