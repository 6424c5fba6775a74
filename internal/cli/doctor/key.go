package doctor

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/skein-dev/skein/internal/cli/install"
	"github.com/skein-dev/skein/internal/storage"
)

// findKey reports whether the server has the user's own encryption keys. If not, it returns any error in reading the Secret with
// the generated key. It asks only the host.
func findKey(ctx context.Context, host kubernetes.Interface) (own bool, _ error) {
	server, err := host.AppsV1().Deployments(namespace).Get(ctx, install.Server, metav1.GetOptions{})
	if err == nil && slices.ContainsFunc(server.Spec.Template.Spec.Containers, hasOwnKeys) {
		return true, nil
	}
	_, err = host.CoreV1().Secrets(namespace).Get(ctx, storage.KeySecret, metav1.GetOptions{})
	return false, err
}

func hasOwnKeys(container corev1.Container) bool {
	return slices.ContainsFunc(container.Args, func(arg string) bool { return strings.HasPrefix(arg, "--encryption-provider-config") })
}

// checkKey asks the server whether the key decrypts the store. Only the server can test that.
func checkKey(ctx context.Context, fleet *rest.Config) error {
	client, err := kubernetes.NewForConfig(fleet)
	if err != nil {
		return err
	}
	return client.CoreV1().RESTClient().Post().AbsPath(storage.CheckKeyPath).Do(ctx).Error()
}

func (o observations) encryptionKey() Finding {
	const part, secret = "encryption key", "the Secret " + storage.KeySecret
	// A server of an earlier release has no such check.
	checked := o.serverVersion.err == nil && !apierrors.IsNotFound(o.keyCheck)
	switch {
	case o.ownKeys:
		return Finding{OK, part, "comes from your EncryptionConfiguration", ""}
	case checked && o.keyCheck == nil:
		return Finding{OK, part, "reads the store", ""}
	case checked:
		if detail, cure, found := strings.Cut(o.keyCheck.Error(), ": "+storage.DoNotRestart); found {
			return Finding{Trouble, part, detail, storage.DoNotRestart + cure}
		}
		return unread(part, o.keyCheck)
	case apierrors.IsNotFound(o.keySecret):
		return Finding{Trouble, part, secret + " is missing", "put the saved Secret back, without which a used store cannot be read; on a new store the API server makes it"}
	case o.keySecret != nil:
		return unread(part, o.keySecret)
	}
	return Finding{OK, part, secret + " is there, and has not been tried on the store", ""}
}
