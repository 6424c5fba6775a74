package informer

import "context"

// A Witness asks a server who it is.
type Witness func(context.Context) (Testimony, error)

// Testimony is a server's answer.
type Testimony struct {
	// Process is unique to a process that no restore of the store leaves running. It is empty if the server does not say.
	Process string
	// Version is the store's present resourceVersion.
	Version string
}

// Witnessed lets an informer resume a watch that has ended early, if the process that answered before the list still does.
//
// A server ends a watch that falls a few hundred events behind. That happens during any list that takes many seconds, so a large
// cache that always listed again would never catch up.
func Witnessed(feed Feed, witness Witness) Feed {
	feed.witness = witness
	return feed
}

// callWitness is called before each list. If it fails, the session cannot be resumed.
func (s *session) callWitness(ctx context.Context) {
	if s.witness == nil {
		return
	}
	s.process = ""
	if said, err := s.witness(ctx); err == nil {
		s.process = said.Process
	}
}

// vouchedFor reports whether the store is still the one that was listed, and has not gone back to before version.
func (s *session) vouchedFor(ctx context.Context, version string) bool {
	if s.process == "" {
		return false
	}
	said, err := s.witness(ctx)
	return err == nil && said.Process == s.process && !Newer(version, said.Version)
}
