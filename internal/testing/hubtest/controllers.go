package hubtest

import (
	"context"
	"slices"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/skein-dev/skein/internal/controller"
)

// fixedFlags open no port, and turn off the one controller whose kind the stand-in host does not serve.
var fixedFlags = []string{"--health-probe-bind-address=0", "--metrics-bind-address=0", "--controllers=*,-agentcsrapproving"}

// StartControllers runs the command `controller` with more flags, such as --controllers=-execution. It does not wait for their caches.
func (h *Hub) StartControllers(flags ...string) {
	h.t.Helper()
	if h.stopControllers != nil {
		h.t.Fatal("The controllers are running: call StopControllers first")
	}
	command := controller.NewCommand()
	command.SetArgs(slices.Concat(fixedFlags, h.controllerFlags, flags))
	command.SetErr(h.log)
	ctx := klog.NewContext(context.Background(), textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(h.log))))
	h.stopControllers = h.run(ctx, "the controllers", command.ExecuteContext).stop
}

// StopControllers returns when they have stopped. Their paused writes never arrive.
func (h *Hub) StopControllers() {
	if h.stopControllers != nil {
		h.stopControllers()
		h.stopControllers = nil
	}
}

// RestartControllers replaces them with ones that remember nothing.
func (h *Hub) RestartControllers(flags ...string) {
	h.t.Helper()
	h.StopControllers()
	h.StartControllers(flags...)
}
