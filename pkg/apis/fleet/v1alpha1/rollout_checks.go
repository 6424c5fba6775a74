package v1alpha1

// RolloutCheck is a Prometheus query whose answer must stay within bounds while a cluster soaks.
type RolloutCheck struct {
	// Name is a DNS label, and unique in the stage.
	// +required
	Name string `json:"name"`
	// Server names the Prometheus server to ask. An administrator defines the server NAME by the Secret prometheus-NAME in the
	// host's skein-system.
	// +required
	Server string `json:"server"`
	// Query is PromQL of up to 4,096 bytes that gives one number: a scalar, or a vector of one series. In the quoted value of a
	// label matcher, ${cluster.name} stands for the cluster's name, as literal text.
	// +required
	Query string `json:"query"`
	// Min is the lowest value that passes. Set min, max or both.
	// +optional
	Min *float64 `json:"min,omitempty"`
	// Max is the highest value that passes.
	// +optional
	Max *float64 `json:"max,omitempty"`
	// IntervalSeconds is the time between measurements, at least 5. The default is 30.
	// +optional
	IntervalSeconds *int32 `json:"intervalSeconds,omitempty"`
}

// RolloutWindow is a span of wall-clock time that comes back every week.
type RolloutWindow struct {
	// Days are those on which the window opens. The default is every day.
	// +optional
	// +listType=atomic
	Days []Weekday `json:"days,omitempty"`
	// Start is when the window opens, as HH:MM.
	// +required
	Start string `json:"start"`
	// End is when it closes, as HH:MM. If that is not later than start, it is on the next day.
	// +required
	End string `json:"end"`
	// TimeZone is a name from the tz database, such as Europe/Paris. The default is UTC.
	// +optional
	TimeZone *string `json:"timeZone,omitempty"`
}

// Weekday is a day of the week.
// +enum
type Weekday string

// The days of the week.
const (
	Monday    Weekday = "Monday"
	Tuesday   Weekday = "Tuesday"
	Wednesday Weekday = "Wednesday"
	Thursday  Weekday = "Thursday"
	Friday    Weekday = "Friday"
	Saturday  Weekday = "Saturday"
	Sunday    Weekday = "Sunday"
)
