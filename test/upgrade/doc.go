// Package upgrade fills a demo with the last release of Skein, whose commit is in the file last-release, and upgrades it to this
// checkout. Its tests have the build tag upgrade, and `make test-upgrade` runs them. It touches only processes that it starts on
// loopback, and temporary files.
package upgrade
