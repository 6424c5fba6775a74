package apiserver

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/skein-dev/skein/internal/apiserver/members"
	"github.com/skein-dev/skein/internal/kube/hubconfig"
	"github.com/skein-dev/skein/internal/storage"
)

// operations are what an administrator asks of the store itself.
type operations struct {
	store    *storage.Store
	embedded bool
}

// routes returns the operations by their path under the fleet endpoint, and lifts config's time limit from them.
func (o operations) routes(config *genericapiserver.Config) map[string]http.Handler {
	routes := map[string]http.Handler{hubconfig.BackupPath: post(o.backup), hubconfig.RotateKeyPath: post(o.rotateKey), storage.CheckKeyPath: post(o.checkKey)}
	longRunning := config.LongRunningFunc
	config.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool {
		return routes[info.Path] != nil || longRunning(r, info)
	}
	return routes
}

// post serves no other method, so that a right to read everything does not reach an operation.
func post(operation func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error = apierrors.NewBadRequest(r.URL.Path + " takes only POST")
		if r.Method == http.MethodPost {
			err = operation(w, r)
		}
		if err != nil {
			members.Refuse(w, err)
		}
	})
}

func (o operations) backup(w http.ResponseWriter, r *http.Request) error {
	// An external etcd may contain others' data too.
	if !o.embedded {
		return apierrors.NewBadRequest("the store is an external etcd: back it up with `etcdctl snapshot save`")
	}
	snapshot, err := o.store.Snapshot(r.Context())
	if err != nil {
		return fmt.Errorf("no backup was taken: %w", err)
	}
	defer func() { _ = snapshot.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	if _, err := io.Copy(w, snapshot); err != nil {
		// It is too late for a status. The client will notice that the trailing hash is missing.
		klog.FromContext(r.Context()).Error(err, "A backup was cut short")
	}
	return nil
}

func (o operations) checkKey(w http.ResponseWriter, r *http.Request) error {
	if err := o.store.CheckKey(r.Context()); err != nil {
		return err
	}
	responsewriters.WriteRawJSON(http.StatusOK, metav1.Status{Status: metav1.StatusSuccess}, w)
	return nil
}

func (o operations) rotateKey(w http.ResponseWriter, r *http.Request) error {
	rotation, err := o.store.RotateKey(r.Context(), clock.RealClock{})
	if errors.Is(err, storage.ErrOwnKeys) {
		return apierrors.NewBadRequest(err.Error())
	}
	if err != nil {
		return apierrors.NewInternalError(fmt.Errorf("the rotation did not finish, and is safe to repeat: %w", err))
	}
	responsewriters.WriteRawJSON(http.StatusOK, rotation, w)
	return nil
}
