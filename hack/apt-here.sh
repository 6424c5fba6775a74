#!/usr/bin/env bash
# apt-here.sh: fetches Debian's package lists into the current directory, for `apt-get -c apt.conf`.
# That needs no root, changes nothing on the machine, and runs none of its hooks.
set -euo pipefail

mkdir -p lists/partial cache
cat >apt.conf <<END
Dir::State::Lists "$PWD/lists";
Dir::Cache "$PWD/cache";
APT::Sandbox::User "$(id -un)";
#clear APT::Update;
END
apt-get -c apt.conf -qq update
