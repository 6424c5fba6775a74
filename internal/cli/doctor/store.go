package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/model/hold"
)

// storeUsage is in bytes. The quota is 0 if etcd does not report it, and memoryQuota if the server has no limit.
type storeUsage struct {
	size, used, quota       float64
	memoryUsed, memoryQuota float64
	full                    bool
}

// measureStore reads the server's metrics, to which the host has a path only through the fleet endpoint.
func measureStore(ctx context.Context, fleet *rest.Config) (storeUsage, error) {
	client, err := discovery.NewDiscoveryClientForConfig(fleet)
	if err != nil {
		return storeUsage{}, err
	}
	text, err := client.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return storeUsage{}, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return storeUsage{}, err
	}
	gauge := func(name string) float64 {
		if metrics := families["skein_store_"+name].GetMetric(); len(metrics) > 0 {
			return metrics[0].GetGauge().GetValue()
		}
		return 0
	}
	usage := storeUsage{
		size: gauge("size_bytes"), used: gauge("used_bytes"), quota: gauge("quota_bytes"), full: gauge("full") > 0,
		memoryUsed: gauge("memory_used_bytes"), memoryQuota: gauge("memory_quota_bytes"),
	}
	if usage.size == 0 {
		return usage, errors.New("the server has not measured it")
	}
	return usage, nil
}

func (o observations) store() Finding {
	const part, mebibyte = "store", 1 << 20
	if o.usage.err != nil {
		return unread(part, o.usage.err)
	}
	usage := o.usage.value
	detail := fmt.Sprintf("%.1f MiB in use, in a file of %.1f MiB", usage.used/mebibyte, usage.size/mebibyte)
	if usage.quota > 0 {
		detail += fmt.Sprintf(" that may reach %.0f MiB", usage.quota/mebibyte)
	}
	cure := "delete templates that are not needed, or raise the server's --storage-quota or an external etcd's --quota-backend-bytes; " +
		"compact and defragment an external etcd, unless the server has --etcd-dedicated; well below the quota it is the volume that is full, so enlarge it"
	shortOfMemory := usage.memoryQuota > 0 && usage.memoryUsed > usage.memoryQuota*3/4
	if shortOfMemory {
		detail += fmt.Sprintf("; the server holds %.0f MiB in memory, and may hold %.0f", usage.memoryUsed/mebibyte, usage.memoryQuota/mebibyte)
		cure = "if it is memory that is short, raise the chart's apiserver.resources.limits.memory; " + cure
	}
	switch {
	case usage.full:
		return Finding{Trouble, part, "is full, and takes only deletions: " + detail, cure}
	case shortOfMemory || usage.quota > 0 && usage.used > usage.quota*3/4:
		return Finding{Warning, part, "is nearly full: " + detail, cure}
	}
	return Finding{OK, part, detail, ""}
}

// restoreHold returns a warning if the fleet is on hold after a restore.
func (o observations) restoreHold() []Finding {
	const part = "restore"
	if o.fleet.err != nil {
		return []Finding{unread(part, o.fleet.err)}
	}
	if since := hold.Since(o.fleet.value); since != "" {
		return []Finding{{Warning, part, "the fleet is on hold: nothing has been deleted or rolled back in members since " + since, "run `skein restore review`, and then the release that it prints"}}
	}
	return nil
}
