#!/bin/sh
# Applies a kustomization with an image. Admission policies get the version that the API server serves, or are left out.
set -eu
manifests=$1 image=$2 group=admissionregistration.k8s.io
rendered=$(kubectl kustomize "$manifests")
served=$(kubectl api-resources --api-group="$group" --no-headers)
version=$(printf '%s\n' "$served" | awk '$1 == "mutatingadmissionpolicies" { print $2 }')
[ -n "$version" ] || echo "This cluster serves no MutatingAdmissionPolicy, so autoscalers will not see caps: see docs/placeholders.md." >&2
printf '%s\n---\n' "$rendered" | awk -v image="$image" -v version="$version" '
	/image: zonal-scheduler:dev$/ { sub(/zonal-scheduler:dev$/, image) }
	/^kind: MutatingAdmissionPolicy/ { policy = 1 }
	{ document = document $0 "\n" }
	/^---$/ {
		if (policy) sub(/apiVersion: [^\n]*/, "apiVersion: " version, document)
		if (!policy || version != "") printf "%s", document
		document = ""; policy = 0
	}' | kubectl apply -f -
