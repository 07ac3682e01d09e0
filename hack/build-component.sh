#!/bin/sh
# Builds bin/COMPONENT-VERSION for a Kubernetes release, as in: kube-apiserver v1.37.2.
set -eu
component=$1
version=${2:?name a Kubernetes release, such as v1.37.2}
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
staging=$("$root/hack/staging.sh" "$version")
go mod init component
go mod edit -require "k8s.io/kubernetes@$version"
for module in $staging; do
	go mod edit -replace "${module%@*}=$module"
done
go build -mod=mod -ldflags "-X k8s.io/component-base/version.gitVersion=$version" \
	-o "$root/bin/$component-$version" "k8s.io/kubernetes/cmd/$component"
