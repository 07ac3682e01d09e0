{{- /* Kubernetes 1.34 and 1.35 serve the beta version, and only if it is turned on. */}}
{{- $group := "admissionregistration.k8s.io" }}
{{- $policy := .Files.Get "caps-policy.yaml" }}
{{- if .Capabilities.APIVersions.Has (print $group "/v1/MutatingAdmissionPolicy") }}
{{ $policy }}
{{- else if .Capabilities.APIVersions.Has (print $group "/v1beta1/MutatingAdmissionPolicy") }}
{{ $policy | replace (print $group "/v1") (print $group "/v1beta1") }}
{{- end }}
