package hubtest

import (
	"flag"
	"io"
	"os"
	"strings"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
)

// silenceServers drops all but the fatal lines of the process's log, in which the servers of all hubs are mixed, unless HUBTEST_LOG is set.
var silenceServers = sync.OnceFunc(func() {
	if os.Getenv("HUBTEST_LOG") != "" {
		return
	}
	var flags flag.FlagSet
	klog.InitFlags(&flags)
	utilruntime.Must(flags.Parse([]string{"-logtostderr=false", "-stderrthreshold=FATAL"}))
	klog.SetOutput(io.Discard)
})

// logBuffer keeps the controllers' log for a test that fails. Unlike the test's own log it may be written after the test has ended.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
