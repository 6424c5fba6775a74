package v1alpha1

const (
	// DefaultFleet is the name of the only Fleet.
	DefaultFleet = "default"
	// ProxyPath is the path of the fleet endpoint, on the host and on Skein's own port.
	ProxyPath = "/apis/" + GroupName + "/v1alpha1/fleets/" + DefaultFleet + "/proxy"
	// SystemNamespace is the host's namespace for Skein and for the members' credentials.
	SystemNamespace = "skein-system"
)

// The API groups under which the host's RBAC grants rights to templates.
const (
	// TemplatesGroup covers every kind that RestrictedGroup does not.
	TemplatesGroup = "templates." + GroupName
	// RestrictedGroup covers Secrets, RBAC, quotas and namespaces.
	RestrictedGroup = "restricted." + GroupName
)

const (
	// TemplateLabel lets policies propagate an object of the host, on which it is set to "true".
	TemplateLabel = GroupName + "/template"
	// UnplacedAnnotation is set to "true" on a template that is meant to stay in the fleet alone. It is then no trouble that no
	// policy claims it.
	UnplacedAnnotation = GroupName + "/unplaced"
	// FleetLabel is on a member's copy, and its value is the UID of the Fleet that manages it.
	FleetLabel = GroupName + "/fleet"
	// ClusterLabel is on each member's pod that the fleet endpoint shows, and names the cluster that runs it.
	ClusterLabel = GroupName + "/cluster"
	// TwinFinalizer keeps a fleet namespace until its host namespace has been deleted or released.
	TwinFinalizer = GroupName + "/twin"
	// TwinMadeAnnotation is on a namespace that Skein made, and its value is the Fleet's UID.
	TwinMadeAnnotation = GroupName + "/made-by"
	// StoreUsedAnnotation is on the host's Secret of the encryption key, and its value is the time at which a server first
	// recorded that the fleet has a store.
	StoreUsedAnnotation = GroupName + "/store-used"
	// MayOverrideAnnotation is set by the server on an OverridePolicy, and lists the RBAC and quota kinds that
	// its author could have written, as Kind.group, separated by commas.
	MayOverrideAnnotation = GroupName + "/may-override"
	// MaySelectAnnotation is set by the server on a PropagationPolicy or a RolloutPolicy that has a wildcard, and lists the RBAC
	// and quota kinds that the author of its spec could have named. The wildcard takes no other of those kinds. Skein only.
	MaySelectAnnotation = GroupName + "/may-select"
	// KeepWorkloadsAnnotation is set to "true" on a Cluster to leave what Skein placed there when it is deleted.
	KeepWorkloadsAnnotation = GroupName + "/keep-workloads"
)
