package controller

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"
)

func TestContactIsJudgedByThePingsOfTheLastWhile(t *testing.T) {
	// A ping is sent every five seconds. It is answered, or the server is down for all, or this process alone cannot reach it.
	for pings, want := range map[string]struct{ ready, cutOff bool }{
		"":                                  {},
		"down":                              {},
		"ok":                                {ready: true},
		"ok down alone":                     {ready: true},
		"ok down down down":                 {},
		"ok down down down down down down":  {},
		"ok down down down ok":              {ready: true},
		"ok down down down down alone":      {},
		"ok alone alone alone":              {},
		"ok alone alone down alone alone":   {},
		"ok alone alone ok alone alone":     {ready: true},
		"ok alone alone alone alone":        {cutOff: true},
		"alone alone alone alone down down": {cutOff: true},
		"alone alone alone alone ok":        {ready: true},
	} {
		c, now := newContact(15*time.Second), time.Unix(0, 0)
		for ping := range strings.FieldsSeq(pings) {
			var err error
			if ping != "ok" {
				err = errors.New("no route")
			}
			now = now.Add(5 * time.Second)
			c.record(klog.Logger{}, now, err, ping == "alone")
		}
		if err := c.check(now); (err == nil) != want.ready || c.cutOff != want.cutOff {
			t.Errorf("after %q, readiness is %v and cutOff is %t, want %+v", pings, err, c.cutOff, want)
		}
	}
}
