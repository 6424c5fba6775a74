package cronhpa

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	autoscalingv1alpha1 "github.com/skein-dev/skein/pkg/apis/autoscaling/v1alpha1"
)

// story is a CronFederatedHPA made at 06:00 on 1 May. Each pass starts from what was stored, as after a restart.
type story struct {
	t *testing.T
	*autoscalingv1alpha1.CronFederatedHPA
	failure error
}

func newStory(t *testing.T, rules string) *story {
	s, scheme := &story{t: t}, runtime.NewScheme()
	text := "{metadata: {generation: 1, creationTimestamp: '2026-05-01T06:00:00Z'}, spec: {rules: [" + rules + "]}}"
	if err := errors.Join(autoscalingv1alpha1.AddToScheme(scheme), yaml.UnmarshalStrict([]byte(text), &s.CronFederatedHPA)); err != nil {
		t.Fatal(err)
	}
	scheme.Default(s.CronFederatedHPA)
	return s
}

// at makes a pass at "DAY HH:MM" in May, which must run the rules given as NAME@DAY.HH.
func (s *story) at(when, want string) {
	s.t.Helper()
	now, err1 := time.Parse("2006-01-2 15:04", "2026-05-"+when)
	runs, err2 := advance(s.CronFederatedHPA, now)
	var got []string
	for _, run := range runs {
		run.record(now, s.failure)
		got = append(got, run.rule.Name+run.due.UTC().Format("@2.15"))
	}
	stored, err3 := json.Marshal(s.CronFederatedHPA)
	s.CronFederatedHPA = nil
	if err := errors.Join(err1, err2, err3, json.Unmarshal(stored, &s.CronFederatedHPA)); err != nil || strings.Join(got, " ") != want {
		s.t.Fatalf("at %s: ran %v, want %q; error %v", when, got, want, err)
	}
}

func (s *story) edit() *autoscalingv1alpha1.CronFederatedHPARule {
	s.Generation++
	return &s.Spec.Rules[0]
}

const dayAndNight = "{name: day, schedule: '0 8 * * *'}, {name: night, schedule: '0 22 * * *', timeZone: Europe/Paris}"

func TestARunIsNeitherRepeatedNorLost(t *testing.T) {
	s := newStory(t, dayAndNight)
	s.at("1 07:59", "")
	s.at("1 08:00", "day@1.08")
	s.at("1 08:00", "")
	s.at("1 23:00", "night@1.20")
	s.at("9 12:00", "night@8.20 day@9.08")
	s.at("9 12:01", "")
}

func TestARuleIsDueFromItsCreationEvenIfNoControllerRan(t *testing.T) {
	newStory(t, dayAndNight).at("1 09:00", "day@1.08")
}

func TestSuspensionAndEditsMakeUpForNothing(t *testing.T) {
	s := newStory(t, "{name: day, schedule: '0 8 * * *', suspend: true}")
	s.at("1 09:00", "")
	s.edit().Suspend = new(false)
	s.at("2 09:00", "")
	s.at("3 08:00", "day@3.08")
	s.edit().Schedule = "0 9,11 * * *"
	s.at("3 10:00", "")
	s.at("3 11:00", "day@3.11")
	s.edit().Name = "renamed"
	s.at("4 10:00", "")
	if h := s.Status.ExecutionHistories; len(h) != 1 || h[0].RuleName != "renamed" || h[0].SuccessfulExecutions != nil {
		t.Errorf("the histories are %+v", h)
	}
}

func TestHistoriesKeepTheNewestRunsFirst(t *testing.T) {
	s := newStory(t, "{name: day, schedule: '0 8 * * *', targetReplicas: 0, successfulHistoryLimit: 2, failedHistoryLimit: 1}")
	for _, day := range []string{"1", "2", "3", "4", "5"} {
		if day == "4" {
			s.failure = errors.New("no target")
		}
		s.at(day+" 08:30", "day@"+day+".08")
	}
	h := s.Status.ExecutionHistories[0]
	if good := h.SuccessfulExecutions; len(good) != 2 || good[0].ScheduleTime.UTC().Day() != 3 || *good[0].AppliedReplicas != 0 {
		t.Errorf("the successes are %+v", good)
	}
	if bad := h.FailedExecutions; len(bad) != 1 || bad[0].ScheduleTime.UTC().Day() != 5 || bad[0].Message != "no target" {
		t.Errorf("the failures are %+v", bad)
	}
}
